// case: poll | args=poll | finds=warning:missing-flush
//   | says=keeps polling a command of queue#1, which it has not flushed
// case: other-queue | args=other-queue | finds=warning:missing-flush
//   | says=a wait on another queue needs a command of queue#1
//   | says=clFinish waits, and does not flush queue#1
// case: hangs-on-rusticl | env=OCL_ICD_VENDORS=libRusticlOpenCL.so.1 | env=RUSTICL_ENABLE=llvmpipe
//   | args=other-read | options=--stall 0.5 --on-stall kill | plain=hang
//   | finds=warning:missing-flush,warning:stalled-command
//   | says=clEnqueueReadBuffer waits, and does not flush queue#1
// case: one-poll | args=one-poll | absent=missing-flush
// case: legal | args=legal | absent=missing-flush

/* The program relies on a write whose queue it never flushed. PoCL needs no flush, so a user
 * event keeps the write pending while it is polled. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "poll other-queue other-read one-poll legal");
    set_up();
    static cl_int values[N];
    cl_command_queue other = new_queue(0);
    cl_mem buffer = new_buffer(1);
    cl_event gate = new_gate(), write;
    write_behind(gate, buffer, values, &write);
    if (mode_is("legal"))
        CHECK(clFlush(queue));

    int polls = mode_is("poll") || mode_is("legal") ? 2000 : mode_is("one-poll");
    for (int i = 0; i < polls; i++)
        REQUIRE(status_of(write) > CL_COMPLETE, "the write ran before its user event was set");
    open_gate(gate);
    if (mode_is("other-read"))
        CHECK(clEnqueueReadBuffer(other, buffer, CL_TRUE, 0, BYTES, values, 1, &write, NULL));
    if (mode_is("other-queue") || mode_is("legal")) {
        CHECK(clEnqueueMarkerWithWaitList(other, 1, &write, NULL));
        CHECK(clFinish(other));
    }

    require_buffer(buffer, 0);
    CHECK(clReleaseEvent(write));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseCommandQueue(other));
    tear_down();
}
