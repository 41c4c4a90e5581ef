/* Releases a buffer that commands are using, and waits for its destructor with no further call. */
#include "../common.h"

static atomic_bool is_destroyed;

static void CL_CALLBACK on_destroyed(cl_mem buffer, void *unused) {
    (void)buffer, (void)unused;
    is_destroyed = true;
}

int main(void) {
    static cl_int values[N];
    set_up();
    cl_mem kept = new_buffer(1), dropped = new_buffer(2);
    write_behind(NULL, dropped, values, NULL);
    CHECK(clEnqueueCopyBuffer(queue, dropped, kept, 0, 0, BYTES, 0, NULL, NULL));
    CHECK(clSetMemObjectDestructorCallback(dropped, on_destroyed, NULL));
    CHECK(clFlush(queue));
    CHECK(clReleaseMemObject(dropped));
    for (int waited = 0; !is_destroyed; waited++) {
        REQUIRE(waited < 20000, "the buffer is kept alive");
        sleep_ms(1);
    }
    require_buffer(kept, 0);
    CHECK(clReleaseMemObject(kept));
    tear_down();
    puts("done");
}
