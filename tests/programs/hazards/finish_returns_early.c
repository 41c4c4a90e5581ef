// case: profiled | quirk=early-wait | args=early | options=--profile
//   | finds=error:wait-returned-early
//   | says=clFinish returned success before clEnqueueReadBuffer of mem#1 on queue#1 was complete
//   | says=was still CL_
// case: rusticl | env=OCL_ICD_VENDORS=libRusticlOpenCL.so.1 | env=RUSTICL_ENABLE=llvmpipe
//   | args=early | options=--profile | finds=error:wait-returned-early
// case: sound-driver | quirk= | args=waits | options=--profile | absent=wait-returned-early
// case: late-status | quirk=late-status | args=waits | options=--profile
//   | absent=wait-returned-early
// case: verified | quirk=early-wait | args=early | options=--verify
//   | finds=error:wait-returned-early
//   | says=clFinish returned success before clEnqueueReadBuffer of mem#1 on queue#1 was complete
// case: verified-on-rusticl | env=OCL_ICD_VENDORS=libRusticlOpenCL.so.1
//   | env=RUSTICL_ENABLE=llvmpipe | args=early | options=--verify | finds=error:wait-returned-early
// case: verified-late-status | quirk=late-status | args=waits | options=--verify
//   | absent=wait-returned-early

/* The program asks for no event of its read, so only `--profile` and `--verify` can see how that
 * stands after clFinish. The read is behind a user event, which another thread sets once clFinish has
 * returned, or at any time for a driver that `waits`. A marker on another queue stands between them,
 * so that no wait list gives the early return away. */
#include "../common.h"

static atomic_bool returned;

static void *open_after_the_wait(void *gate) {
    if (mode_is("early"))
        await_flag(&returned);
    else
        sleep_ms(200);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "early waits");
    set_up();
    static cl_int values[N];
    cl_mem buffer = new_buffer(3);
    cl_command_queue other = new_queue(0);
    cl_event gate = new_gate(), marker;
    CHECK(clEnqueueMarkerWithWaitList(other, 1, &gate, &marker));
    CHECK(clFlush(other));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, values, 1, &marker, NULL));
    CHECK(clFlush(queue));

    pthread_t thread = start_thread(open_after_the_wait, gate);
    CHECK(clFinish(queue));
    returned = true;
    pthread_join(thread, NULL);
    require_buffer(buffer, 3);

    CHECK(clReleaseEvent(gate));
    CHECK(clReleaseEvent(marker));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseCommandQueue(other));
    tear_down();
}
