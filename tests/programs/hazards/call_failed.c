// case: past-the-end | args=past-the-end | finds=note:call-failed
//   | says=offset 4 and size 1024 reach past the end of mem#1, which has 1,024 bytes
// case: unset-argument | args=unset-argument | finds=note:call-failed
//   | says=-52 CL_INVALID_KERNEL_ARGS: argument 0 of kernel#1<increment> (`global int* data`) has not been set
// case: uneven-groups | args=uneven-groups | finds=note:call-failed
//   | says=local_work_size {7} does not divide global_work_size {256}
// case: argument-index | args=argument-index | finds=note:call-failed | says=arg_index is 3
// case: null-queue | args=null-queue | finds=note:call-failed | says=command_queue is null
// case: build | args=build | finds=note:call-failed
//   | says=CL_BUILD_PROGRAM_FAILURE: use of undeclared identifier 'undeclared'
// case: legal | args=legal | absent=call-failed

/* One call fails, after a query that only probes. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "past-the-end unset-argument uneven-groups argument-index null-queue build legal");
    set_up();
    if (!mode_is("legal"))
        EXPECT(CL_INVALID_VALUE, clGetDeviceInfo(device, 0x7777, 0, NULL, &(size_t){0}));
    cl_int values[N];
    cl_mem buffer = new_buffer(0);
    cl_kernel kernel = build_increment();
    const size_t all = N, group = 7, offset = mode_is("past-the-end") ? sizeof(cl_int) : 0;
    EXPECT(offset ? CL_INVALID_VALUE : CL_SUCCESS,
           clEnqueueReadBuffer(queue, buffer, CL_TRUE, offset, BYTES, values, 0, NULL, NULL));

    if (mode_is("unset-argument"))
        EXPECT(CL_INVALID_KERNEL_ARGS,
               clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &all, NULL, 0, NULL, NULL));
    set_mem_arg(kernel, 0, buffer);
    if (mode_is("uneven-groups"))
        EXPECT(CL_INVALID_WORK_GROUP_SIZE,
               clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &all, &group, 0, NULL, NULL));
    if (mode_is("argument-index"))
        EXPECT(CL_INVALID_ARG_INDEX, clSetKernelArg(kernel, 3, sizeof buffer, &buffer));
    if (mode_is("null-queue"))
        EXPECT(CL_INVALID_COMMAND_QUEUE, clFlush(NULL));
    if (mode_is("build")) {
        const char *source = "kernel void broken(void) { undeclared = 1; }";
        cl_program program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
        EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 1, &device, NULL, NULL, NULL));
        CHECK(clReleaseProgram(program));
    }

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
