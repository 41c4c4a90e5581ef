// case: legal | quirk=notify-message

/* The driver's message reaches the context's callback, with the program's own user data. */
#include "../common.h"

static void CL_CALLBACK on_message(const char *text, const void *detail, size_t size,
                                   void *heard) {
    (void)detail, (void)size;
    *(atomic_bool *)heard = strstr(text, "low on memory") != NULL;
}

int main(void) {
    static atomic_bool heard;
    find_device();
    context = CREATE(clCreateContext, NULL, 1, &device, on_message, &heard);
    queue = new_queue(0);
    tear_down();
    REQUIRE(heard, "the driver's message did not arrive");
}
