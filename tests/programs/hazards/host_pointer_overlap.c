// case: overlapping | args=overlapping | finds=warning:host-pointer-overlap
//   | says=mem#2 and mem#1 share the host memory at 0x
// case: legal | args=legal | absent=host-pointer-overlap
// case: legal-unused | args=legal-unused | absent=host-pointer-overlap

/* Two buffers use host memory, and the second starts inside the first. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "overlapping legal legal-unused");
    set_up();
    static _Alignas(4096) cl_int values[2 * N];
    cl_int *second_start = values + (mode_is("legal") ? N : N / 2);
    cl_mem first = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, values);
    cl_mem second = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, second_start);

    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, first);
    launch(queue, kernel, NULL);
    if (!mode_is("legal-unused")) {
        set_mem_arg(kernel, 0, second);
        launch(queue, kernel, NULL);
    }
    CHECK(clFinish(queue));

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(first));
    CHECK(clReleaseMemObject(second));
    tear_down();
}
