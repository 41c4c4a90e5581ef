// case: legal | absent=use-after-release

/* A kernel's argument names a released buffer, but never at a launch. */
#include "../common.h"

int main(void) {
    set_up();
    cl_kernel kernel = build_increment();
    for (int frame = 0; frame < 3; frame++) {
        cl_mem buffer = new_buffer(frame);
        set_mem_arg(kernel, 0, buffer);
        launch(queue, kernel, NULL);
        require_buffer(buffer, frame + 1);
        CHECK(clReleaseMemObject(buffer));
    }
    CHECK(clReleaseKernel(kernel));
    tear_down();
}
