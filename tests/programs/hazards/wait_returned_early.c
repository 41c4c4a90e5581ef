// case: finish | quirk=early-wait | args=finish | plain=1 | finds=error:wait-returned-early
//   | says=clFinish returned success before clEnqueueWriteBuffer of mem#1 on queue#1 was complete
//   | says=awaited user event#1, which was unset
// case: wait | quirk=early-wait | args=wait | plain=1 | finds=error:wait-returned-early
//   | says=clWaitForEvents returned success before
// case: profiled | quirk=early-wait | args=finish | options=--profile | plain=1
//   | finds=error:wait-returned-early
// case: legal | quirk= | args=legal | absent=wait-returned-early

/* The program waits for a write behind a user event. Another thread sets that event once the
 * wait has been judged. In `legal` the driver really waits, so it does so after a second. */
#include "../common.h"

static atomic_bool judged;

static void *set_when_judged(void *gate) {
    if (mode_is("legal"))
        sleep_ms(1000);
    else
        await_flag(&judged);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "finish wait legal");
    set_up();
    static cl_int values[N];
    cl_mem buffer = new_buffer(0);
    cl_event gate = new_gate(), write;
    write_behind(gate, buffer, values, &write);
    CHECK(clFlush(queue));

    pthread_t thread = start_thread(set_when_judged, gate);
    CHECK(mode_is("wait") ? clWaitForEvents(1, &write) : clFinish(queue));
    cl_int status = status_of(write);
    judged = true;
    pthread_join(thread, NULL);
    poll_event(write);

    CHECK(clReleaseEvent(gate));
    CHECK(clReleaseEvent(write));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
    REQUIRE(status == CL_COMPLETE, "the wait returned while the write had status %d", status);
}
