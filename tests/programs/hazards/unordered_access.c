// case: two-queues | args=two-queues | finds=error:unordered-access
//   | says=clEnqueueWriteBuffer and clEnqueueReadBuffer touch mem#1 with no order between them
//   | says=commands of two queues run in any order
// case: out-of-order | args=out-of-order | finds=error:unordered-access
//   | says=an out-of-order queue runs commands in any order
// case: sub-buffer | args=sub-buffer | finds=error:unordered-access
//   | says=reads bytes 512 to 1,023 of mem#1, through mem#2
// case: kernel | args=kernel | finds=note:unordered-access
//   | says=may both touch mem#1
// case: legal | args=legal | absent=unordered-access
// case: legal-barrier | args=legal-barrier | absent=unordered-access

/* One command writes a buffer and another reads its second half, with no order between them. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "two-queues out-of-order sub-buffer kernel legal legal-barrier");
    set_up();
    bool one_queue = mode_is("out-of-order") || mode_is("legal-barrier");
    cl_command_queue other = new_queue(one_queue ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
    cl_command_queue writer = one_queue ? other : queue;
    static cl_int source[N], result[N];
    cl_mem buffer = new_buffer(0);
    cl_buffer_region half = {BYTES / 2, BYTES / 2};
    cl_mem part = CREATE(clCreateSubBuffer, buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &half);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);

    cl_event gate = new_gate(), write;
    if (mode_is("kernel"))
        CHECK(
            clEnqueueNDRangeKernel(writer, kernel, 1, NULL, &(size_t){N}, NULL, 1, &gate, &write));
    else
        CHECK(clEnqueueWriteBuffer(writer, buffer, CL_FALSE, 0, BYTES, source, 1, &gate, &write));
    CHECK(clFlush(writer));
    if (mode_is("legal-barrier"))
        CHECK(clEnqueueBarrierWithWaitList(other, 0, NULL, NULL));
    bool by_part = mode_is("sub-buffer");
    CHECK(clEnqueueReadBuffer(other, by_part ? part : buffer, CL_FALSE, by_part ? 0 : half.origin,
                              half.size, result, 1, mode_is("legal") ? &write : &gate, NULL));
    open_gate(gate);
    CHECK(clFinish(other));
    CHECK(clFinish(queue));

    CHECK(clReleaseEvent(write));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(part));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseCommandQueue(other));
    tear_down();
}
