// case: one-site | finds=note:call-failed
//   | says=clEnqueueNDRangeKernel returned -52 CL_INVALID_KERNEL_ARGS: argument 0 of kernel#1<increment> (`global int* data`) has not been set (2 times)
//   | says=clEnqueueNDRangeKernel returned -54 CL_INVALID_WORK_GROUP_SIZE
//   | says=undeclared identifier 'first_slip' | says=undeclared identifier 'second_slip'
//   | says=clGetDeviceInfo returned -30 CL_INVALID_VALUE

/* Calls fail in different ways at the same call sites, as they do behind a wrapper library. */
#include "../common.h"

static cl_int launch_in_groups(cl_kernel kernel, size_t group) {
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, &group, 0, NULL, NULL);
}

static void build_broken(const char *source) {
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    CHECK(clReleaseProgram(program));
}

int main(void) {
    set_up();
    EXPECT(CL_INVALID_VALUE, clGetDeviceInfo(device, 0x7777, 0, NULL, &(size_t){0}));
    cl_mem buffer = new_buffer(0);
    cl_kernel kernel = build_increment();
    EXPECT(CL_INVALID_KERNEL_ARGS, launch_in_groups(kernel, 1));
    EXPECT(CL_INVALID_KERNEL_ARGS, launch_in_groups(kernel, 1));
    set_mem_arg(kernel, 0, buffer);
    EXPECT(CL_INVALID_WORK_GROUP_SIZE, launch_in_groups(kernel, 7));
    build_broken("kernel void a(void) { first_slip = 1; }");
    build_broken("kernel void b(void) { second_slip = 1; }");

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
