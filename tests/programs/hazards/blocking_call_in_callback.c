// case: finish | args=finish | finds=warning:blocking-call-in-callback
//   | says=an event callback blocks in clFinish
//   | says=at on_complete (blocking_call_in_callback.c:
// case: legal | args=legal | absent=blocking-call-in-callback

/* An event callback finishes a queue. The queue is idle, so that no driver hangs here. */
#include "../common.h"

static atomic_bool called;

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *idle) {
    (void)event, (void)status;
    CHECK(mode_is("finish") ? clFinish(idle) : clFlush(idle));
    called = true;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "finish legal");
    set_up();
    cl_command_queue idle = new_queue(0);
    cl_event gate = new_gate(), marker;
    CHECK(clEnqueueMarkerWithWaitList(queue, 1, &gate, &marker));
    CHECK(clSetEventCallback(marker, CL_COMPLETE, on_complete, idle));
    CHECK(clFlush(queue));
    open_gate(gate);
    await_flag(&called);

    CHECK(clReleaseEvent(marker));
    CHECK(clReleaseCommandQueue(idle));
    tear_down();
}
