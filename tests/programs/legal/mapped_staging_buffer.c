// case: legal | absent=use-while-mapped,uninitialised-read

/* A staging buffer stays mapped, and its pointer is the host side of transfers. */
#include "../common.h"

int main(void) {
    set_up();
    cl_mem staging = CREATE(clCreateBuffer, context, CL_MEM_ALLOC_HOST_PTR, BYTES, NULL);
    cl_int *pinned = CREATE(clEnqueueMapBuffer, queue, staging, CL_TRUE,
                            CL_MAP_READ | CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL);
    cl_mem buffer = new_buffer(0);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);

    for (int frame = 0; frame < 4; frame++) {
        set_all(pinned, frame * 10);
        write_behind(NULL, buffer, pinned, NULL);
        launch(queue, kernel, NULL);
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, pinned, 0, NULL, NULL));
        require_all(pinned, frame * 10 + 1);
    }

    CHECK(clEnqueueUnmapMemObject(queue, staging, pinned, 0, NULL, NULL));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseMemObject(staging));
    tear_down();
}
