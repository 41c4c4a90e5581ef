// case: legal | args=legal | dumps=kernel#1<add> | dumps=kernel#2<scale> | dumps=kernel#3<negate>
//   | dumps=kernel#4<scale>
// case: reversed | quirk=reversed-kernels | args=legal | dumps=kernel#1<negate>
//   | dumps=kernel#3<add>
// case: overrun | args=overrun | options=--verify | plain=any | finds=error:buffer-overrun
//   | says=kernel#2<scale> wrote past the end

/* One call makes all of a program's kernels, in an order that the driver chooses. In `overrun`, one
 * of them is given a buffer that is too small. */
#include "../common.h"

enum { KERNELS = 3 };

static cl_kernel named(const cl_kernel *kernels, const char *wanted) {
    for (int i = 0; i < KERNELS; i++) {
        char name[32];
        CHECK(clGetKernelInfo(kernels[i], CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
        if (strcmp(name, wanted) == 0)
            return kernels[i];
    }
    REQUIRE(false, "no kernel is called %s", wanted);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "legal overrun");
    set_up();
    const char *source = "kernel void add(global int *a) { a[get_global_id(0)] += 3; }"
                         "kernel void scale(global int *a) { a[get_global_id(0)] *= 5; }"
                         "kernel void negate(global int *a) { a[get_global_id(0)] *= -1; }";
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernels[KERNELS];
    CHECK(clCreateKernelsInProgram(program, KERNELS, kernels, NULL));
    cl_kernel scale = named(kernels, "scale");

    if (mode_is("overrun")) {
        set_mem_arg(scale, 0, CREATE(clCreateBuffer, context, 0, BYTES - sizeof(cl_int), NULL));
        launch(queue, scale, NULL);
        CHECK(clFinish(queue));
        return 0;
    }
    cl_mem buffer = new_buffer(1);
    for (int i = 0; i < KERNELS; i++)
        set_mem_arg(kernels[i], 0, buffer);
    cl_kernel clone = CREATE(clCloneKernel, scale);
    launch(queue, named(kernels, "add"), NULL);
    launch(queue, scale, NULL);
    launch(queue, named(kernels, "negate"), NULL);
    launch(queue, clone, NULL);
    require_buffer(buffer, -100);

    for (int i = 0; i < KERNELS; i++)
        CHECK(clReleaseKernel(kernels[i]));
    CHECK(clReleaseKernel(clone));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseProgram(program));
    tear_down();
}
