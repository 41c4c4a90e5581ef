// case: in-order-queues | quirk=late-kernels | args=one-queue | options=--fix in-order-queues
//   | plain=1 | traced=0
// case: behind-one-gate | quirk=late-kernels | args=gated | options=--fix in-order-queues
//   | plain=1 | traced=0
// case: finish-after-enqueue | quirk=late-kernels | args=two-queues | plain=1 | traced=0
//   | options=--fix finish-after-enqueue

/* Reads a kernel's result with no event or barrier between the two. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "one-queue gated two-queues");
    set_up();
    cl_command_queue unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem buffer = new_buffer(1);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);
    cl_event gate = new_gate(), read;
    cl_uint count = mode_is("gated");
    cl_int values[N];
    CHECK(clEnqueueNDRangeKernel(mode_is("two-queues") ? queue : unordered, kernel, 1, NULL,
                                 &(size_t){N}, NULL, count, count ? &gate : NULL, NULL));
    CHECK(clEnqueueReadBuffer(unordered, buffer, CL_FALSE, 0, BYTES, values, count,
                              count ? &gate : NULL, &read));
    open_gate(gate);
    CHECK(clWaitForEvents(1, &read));
    CHECK(clFinish(unordered));
    tear_down();
    require_all(values, 2);
}
