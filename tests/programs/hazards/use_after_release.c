// case: surplus-release | quirk=zombie-memory | args=surplus-release
//   | finds=error:use-after-release
// case: call | quirk=zombie-memory | args=call | finds=error:use-after-release
// case: kernel-argument | quirk=zombie-memory | args=kernel-argument
//   | finds=error:use-after-release
// case: legal | args=legal | absent=use-after-release

/* A buffer is used after its last release. A driver that keeps dead objects makes the outcome
 * the same in every run. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "surplus-release call kernel-argument legal");
    set_up();
    cl_mem buffer = new_buffer(0);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);
    if (mode_is("legal"))
        CHECK(clRetainMemObject(buffer));
    CHECK(clReleaseMemObject(buffer));

    if (mode_is("call") || mode_is("legal"))
        require_buffer(buffer, 0);
    if (mode_is("kernel-argument") || mode_is("legal"))
        launch(queue, kernel, NULL);
    CHECK(clFinish(queue));
    if (mode_is("surplus-release") || mode_is("legal"))
        CHECK(clReleaseMemObject(buffer));

    CHECK(clReleaseKernel(kernel));
    tear_down();
}
