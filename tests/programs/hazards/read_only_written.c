// case: written | args=written | options=--verify | plain=any | finds=error:read-only-written
// case: legal | args=legal | options=--verify | absent=read-only-written

/* A kernel changes a buffer that was created read-only. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "written legal");
    set_up();
    static cl_int values[N];
    cl_mem_flags access = mode_is("legal") ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
    cl_mem buffer = CREATE(clCreateBuffer, context, access | CL_MEM_COPY_HOST_PTR, BYTES, values);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);
    launch(queue, kernel, NULL);
    require_buffer(buffer, 1);

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
