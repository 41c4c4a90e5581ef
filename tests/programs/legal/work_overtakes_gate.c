// case: legal

/* Waits for some commands while others are behind a user event, and sets it only afterwards. */
#include "../common.h"

int main(void) {
    set_up();
    static cl_int values[N];
    cl_int result[N];
    cl_command_queue unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_command_queue third = new_queue(0);
    cl_mem gated = new_buffer(1), apart = new_buffer(2);
    cl_event gate = new_gate(), write, read;
    CHECK(clEnqueueWriteBuffer(unordered, gated, CL_FALSE, 0, BYTES, values, 1, &gate, &write));
    CHECK(clFlush(unordered));
    /* This one depends on the user event only through another queue. */
    CHECK(clEnqueueMarkerWithWaitList(third, 1, &write, NULL));
    CHECK(clEnqueueMarkerWithWaitList(third, 0, NULL, NULL));

    /* On PoCL, a blocking read would wait for the whole queue. */
    CHECK(clEnqueueReadBuffer(unordered, apart, CL_FALSE, 0, BYTES, result, 0, NULL, &read));
    CHECK(clWaitForEvents(1, &read));
    require_all(result, 2);
    require_buffer(apart, 2);
    CHECK(clFinish(queue));
    open_gate(gate);
    CHECK(clFinish(third));
    require_buffer(gated, 0);

    CHECK(clReleaseEvent(write));
    CHECK(clReleaseEvent(read));
    CHECK(clReleaseMemObject(gated));
    CHECK(clReleaseMemObject(apart));
    CHECK(clReleaseCommandQueue(unordered));
    CHECK(clReleaseCommandQueue(third));
    tear_down();
}
