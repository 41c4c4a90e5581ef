// case: finish | args=finish | options=--stall 0.5 --on-stall kill | plain=hang
//   | finds=error:stalled-command
// case: poll | args=poll | options=--stall 0.5 --on-stall kill | plain=hang
//   | finds=error:stalled-command
// case: blocking-read | args=blocking-read | options=--stall 0.5 --on-stall kill | plain=hang
//   | finds=error:stalled-command
// case: cycle | args=cycle | options=--stall 0.5 --on-stall kill | plain=hang
//   | finds=error:stalled-command
// case: late | args=late | options=--stall 0.5 | finds=note:stalled-command
// case: legal | args=legal | absent=stalled-command

/* The program waits for a write whose user event nobody sets, or only the write's own callback,
 * or another thread after a long time. */
#include "../common.h"

static void CL_CALLBACK open_in_callback(cl_event event, cl_int status, void *gate) {
    (void)event, (void)status;
    open_gate(gate);
}

static void *open_late(void *gate) {
    sleep_ms(2000);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "finish poll blocking-read cycle late legal");
    set_up();
    static cl_int values[N];
    cl_mem buffer = new_buffer(1);
    cl_event gate = new_gate(), write;
    write_behind(gate, buffer, values, &write);
    CHECK(clFlush(queue));

    if (mode_is("poll")) {
        poll_event(write);
    } else if (mode_is("blocking-read")) {
        require_buffer(buffer, 0);
    } else if (mode_is("cycle")) {
        CHECK(clSetEventCallback(write, CL_COMPLETE, open_in_callback, gate));
    } else if (mode_is("late")) {
        pthread_t thread = start_thread(open_late, gate);
        CHECK(clFinish(queue));
        pthread_join(thread, NULL);
    } else if (mode_is("legal")) {
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    }
    CHECK(clFinish(queue));

    CHECK(clReleaseEvent(gate));
    CHECK(clReleaseEvent(write));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
