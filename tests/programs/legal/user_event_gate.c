// case: legal | absent=stalled-command

/* Enqueues a whole job behind a user event, and sets the event afterwards on the same thread. */
#include "../common.h"

int main(void) {
    set_up();
    cl_int source[N], result[N];
    set_all(source, 5);
    cl_mem buffer = new_buffer(0);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);

    cl_event gate = new_gate(), read;
    write_behind(gate, buffer, source, NULL);
    launch(queue, kernel, NULL);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, result, 0, NULL, &read));
    CHECK(clFlush(queue));
    REQUIRE(status_of(read) > CL_COMPLETE, "the job ran before its user event was set");
    open_gate(gate);
    CHECK(clWaitForEvents(1, &read));
    require_all(result, 6);

    CHECK(clReleaseEvent(read));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
