// case: unordered | absent=unordered-access

/* Since OpenCL 2.1 a launch of no work-items is legal. It touches nothing, so it needs no order. */
#include "../common.h"

int main(void) {
    set_up();
    cl_command_queue unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem buffer = new_buffer(0);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);

    cl_event gate = new_gate();
    CHECK(clEnqueueFillBuffer(unordered, buffer, &(cl_int){9}, 4, 0, BYTES, 1, &gate, NULL));
    CHECK(clEnqueueNDRangeKernel(unordered, kernel, 2, NULL, (size_t[]){N, 0}, NULL, 0, NULL, NULL));
    CHECK(clEnqueueNDRangeKernel(unordered, kernel, 1, NULL, NULL, NULL, 0, NULL, NULL));
    open_gate(gate);
    CHECK(clFinish(unordered));
    require_buffer(buffer, 9);

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseCommandQueue(unordered));
    tear_down();
}
