// case: legal | absent=use-after-release

/* Releases a kernel, its buffer and their queue while commands still use them. */
#include "../common.h"

int main(void) {
    enum { LAUNCHES = 200 };
    set_up();
    cl_command_queue busy = new_queue(0);
    cl_mem buffer = new_buffer(0);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);
    for (int i = 0; i < LAUNCHES; i++)
        launch(busy, kernel, NULL);
    cl_int values[N];
    cl_event read;
    CHECK(clEnqueueReadBuffer(busy, buffer, CL_FALSE, 0, BYTES, values, 0, NULL, &read));

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseCommandQueue(busy));
    CHECK(clWaitForEvents(1, &read));
    require_all(values, LAUNCHES);
    CHECK(clReleaseEvent(read));
    tear_down();
}
