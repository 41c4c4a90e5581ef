/* Prints the nanoseconds that a clSetKernelArg takes. Its argument is the number of calls.
 * It builds for Linux and for Windows, to compare what recording adds. */
#include "../common.h"

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    cl_int calls = argc > 1 ? atoi(argv[1]) : 0;
    REQUIRE(calls > 0, "usage: %s CALLS", argv[0]);
    set_up();
    cl_kernel kernel = build_kernel("take", "kernel void take(int value) {}");
    double began = now_ns();
    for (cl_int value = 0; value < calls; value++)
        CHECK(clSetKernelArg(kernel, 0, sizeof value, &value));
    printf("%f\n", (now_ns() - began) / calls);
    CHECK(clReleaseKernel(kernel));
    tear_down();
    return 0;
}
