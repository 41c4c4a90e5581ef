// case: never-written | args=never-written | finds=warning:uninitialised-read
//   | says=the host reads bytes 0 to 1,023 of mem#1, which nothing has written
// case: legal | args=legal | absent=uninitialised-read
// case: legal-kernel | args=legal-kernel | absent=uninitialised-read

/* The host reads a new buffer that nothing has written. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "never-written legal legal-kernel");
    set_up();
    static cl_int source[N], result[N];
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, BYTES, NULL);
    if (mode_is("legal"))
        write_behind(NULL, buffer, source, NULL);
    if (mode_is("legal-kernel")) {
        cl_kernel kernel = build_kernel(
            "clear", "kernel void clear(global int *data) { data[get_global_id(0)] = 0; }");
        set_mem_arg(kernel, 0, buffer);
        launch(queue, kernel, NULL);
        CHECK(clReleaseKernel(kernel));
    }
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, result, 0, NULL, NULL));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
