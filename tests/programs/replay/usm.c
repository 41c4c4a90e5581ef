// case: shared | quirk=usm-migrates | args=shared | options=--capture
// case: masked | quirk=usm-migrates | args=masked | options=--capture
// case: device | quirk=usm | args=device | options=--capture

/* The host uses USM directly, between launches. `masked` blocks SIGSEGV while it waits. `device`
 * writes device memory, as oneMKL does on a CPU. Tests define BIAS from outside. */
#include "../common.h"

#include <CL/cl_ext.h>
#include <signal.h>

#define LOOK_UP(name)                                                          \
    name##_fn name;                                                            \
    *(void **)&name = clGetExtensionFunctionAddressForPlatform(platform, #name); \
    REQUIRE(name, "the driver has no USM")

static void finish(void) {
    sigset_t faults;
    sigemptyset(&faults);
    if (mode_is("masked"))
        sigaddset(&faults, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &faults, NULL);
    CHECK(clFinish(queue));
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "shared masked device");
    set_up();
    LOOK_UP(clSharedMemAllocINTEL);
    LOOK_UP(clDeviceMemAllocINTEL);
    LOOK_UP(clSetKernelArgMemPointerINTEL);
    LOOK_UP(clEnqueueMemcpyINTEL);
    cl_kernel kernel =
        build_kernel("add", "#ifndef BIAS\n"
                            "#define BIAS 0\n"
                            "#endif\n"
                            "kernel void add(global int *a) { a[get_global_id(0)] += 1 + 2 * BIAS; }");
    cl_int *values = mode_is("device")
                         ? CREATE(clDeviceMemAllocINTEL, context, device, NULL, BYTES, 0)
                         : CREATE(clSharedMemAllocINTEL, context, device, NULL, BYTES, 0);
    CHECK(clSetKernelArgMemPointerINTEL(kernel, 0, values));
    for (cl_int round = 10; round < 40; round += 10) {
        cl_int back[N];
        set_all(values, round);
        launch(queue, kernel, NULL);
        finish();
        if (mode_is("device"))
            CHECK(clEnqueueMemcpyINTEL(queue, CL_TRUE, back, values, BYTES, 0, NULL, NULL));
        require_all(mode_is("device") ? back : values, round + 1);
    }
    tear_down();
}
