// case: overwritten | args=overwritten | plain=1 | finds=warning:kernel-arg-race
//   | says=thread 1 launches kernel#1<increment> after thread 2 overwrote its argument 0
// case: legal | args=legal | absent=kernel-arg-race

/* Between one thread's clSetKernelArg and its launch, another thread uses the same kernel. */
#include "../common.h"

static cl_kernel kernel;

static void *set_and_launch(void *buffer) {
    set_mem_arg(kernel, 0, buffer);
    launch(queue, kernel, NULL);
    return NULL;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "overwritten legal");
    set_up();
    kernel = build_increment();
    cl_mem mine = new_buffer(0), theirs = new_buffer(0);

    set_mem_arg(kernel, 0, mine);
    run_on_thread(set_and_launch, theirs);
    if (mode_is("legal"))
        set_mem_arg(kernel, 0, mine);
    launch(queue, kernel, NULL);

    require_buffer(mine, 1);
    require_buffer(theirs, 1);
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(mine));
    CHECK(clReleaseMemObject(theirs));
    tear_down();
}
