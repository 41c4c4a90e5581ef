// case: one-past | args=one-past | options=--verify | plain=any | finds=error:buffer-overrun
// case: legal | args=legal | options=--verify | absent=buffer-overrun

/* A kernel has one more work-item than its buffer has elements. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "one-past legal");
    set_up();
    static cl_int values[N];
    size_t size = mode_is("legal") ? BYTES : BYTES - sizeof(cl_int);
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, size, values);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);
    launch(queue, kernel, NULL);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, values, 0, NULL, NULL));

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
