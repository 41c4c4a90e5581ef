// case: legal | finds=note:call-failed

/* Probes for what the driver offers, and expects to be refused. */
#include "../common.h"

int main(void) {
    set_up();
    cl_uint count;
    EXPECT(CL_DEVICE_NOT_FOUND, clGetDeviceIDs(platform, CL_DEVICE_TYPE_CUSTOM, 0, NULL, &count));
    char too_small[1];
    EXPECT(CL_INVALID_VALUE,
           clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof too_small, too_small, NULL));
    REQUIRE(!clGetExtensionFunctionAddressForPlatform(platform, "clNoSuchFunction"),
            "an unknown function has an address");

    cl_int error;
    REQUIRE(!clCreateBuffer(context, CL_MEM_READ_WRITE, 0, NULL, &error), "an empty buffer");
    EXPECT(CL_INVALID_BUFFER_SIZE, error);
    EXPECT(CL_INVALID_MEM_OBJECT, clReleaseMemObject(NULL));

    const char *source = "kernel void probe(void) { no_such_builtin(); }";
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    CHECK(clReleaseProgram(program));

    cl_kernel kernel = build_increment();
    EXPECT(CL_INVALID_ARG_INDEX, clSetKernelArg(kernel, 1, sizeof count, &count));
    EXPECT(CL_INVALID_KERNEL_ARGS,
           clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, NULL, 0, NULL, NULL));
    CHECK(clReleaseKernel(kernel));
    tear_down();
}
