// case: callback | args=callback | absent=host-memory-changed
// case: poll | args=poll | absent=host-memory-changed

/* Frees a write's source once a callback or a poll has shown completion. The source has its own
 * pages, so a later look at it would fault. */
#include "../common.h"

#include <sys/mman.h>

static atomic_bool freed;

static void CL_CALLBACK free_source(cl_event event, cl_int status, void *source) {
    (void)event;
    EXPECT(CL_COMPLETE, status);
    set_all(source, -1);
    munmap(source, BYTES);
    freed = true;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "callback poll");
    set_up();
    cl_int *source = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(source != MAP_FAILED, "out of memory");
    set_all(source, 3);
    cl_mem buffer = new_buffer(0);

    cl_event gate = new_gate(), write;
    write_behind(gate, buffer, source, &write);
    if (mode_is("callback"))
        CHECK(clSetEventCallback(write, CL_COMPLETE, free_source, source));
    CHECK(clFlush(queue));
    open_gate(gate);
    if (mode_is("poll"))
        free_source(write, poll_event(write), source);
    await_flag(&freed);

    require_buffer(buffer, 3);
    CHECK(clReleaseEvent(write));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
