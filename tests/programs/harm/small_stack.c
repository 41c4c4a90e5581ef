/* Makes all its calls, the first too, on a thread with 16 KiB of stack above a guard page. */
#include "steps.h"

#include <limits.h>

static void *work(void *unused) {
    find_device();
    do_all_steps(100);
    return unused;
}

int main(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    /* Some processors allow no stack that is so small. */
    size_t bytes = PTHREAD_STACK_MIN > 16 << 10 ? PTHREAD_STACK_MIN : 16 << 10;
    REQUIRE(pthread_attr_setstacksize(&attributes, bytes) == 0, "the size is refused");
    REQUIRE(pthread_create(&thread, &attributes, work, NULL) == 0, "cannot start a thread");
    pthread_join(thread, NULL);
    puts("done");
}
