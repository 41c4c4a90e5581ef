// case: earlier-read | args=earlier-read | absent=host-memory-changed
// case: later-read | args=later-read | absent=host-memory-changed

/* A non-blocking write's source is filled by an earlier queued read, or overwritten by a later. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "earlier-read later-read");
    set_up();
    cl_int staging[N];
    set_all(staging, 1);
    cl_mem from = new_buffer(2), to = new_buffer(0);

    cl_event gate = new_gate();
    if (mode_is("later-read"))
        write_behind(gate, to, staging, NULL);
    CHECK(clEnqueueReadBuffer(queue, from, CL_FALSE, 0, BYTES, staging, 1, &gate, NULL));
    if (mode_is("earlier-read"))
        write_behind(NULL, to, staging, NULL);
    open_gate(gate);
    CHECK(clFinish(queue));

    require_all(staging, 2);
    require_buffer(to, mode_is("earlier-read") ? 2 : 1);
    CHECK(clReleaseMemObject(from));
    CHECK(clReleaseMemObject(to));
    tear_down();
}
