// case: exits | args=exits | plain=1 | finds=warning:call-failed
//   | says=the program did not get over it, and exited with status 1 | says=cause: the program
// case: tidies-up | args=tidies-up | plain=1 | finds=warning:call-failed
//   | says=warning[call-failed]: clCreateBuffer returned -61
// case: returns-0 | args=returns-0 | finds=warning:call-failed
// case: overlooks-launch | args=overlooks-launch | finds=warning:call-failed
//   | says=the program goes on to read mem#1, though the kernel has not run
// case: overlooks-build | args=overlooks-build | plain=crash
//   | finds=warning:call-failed,error:crash-in-call
//   | says=warning[call-failed]: clBuildProgram returned -11
// case: shares-a-check | args=shares-a-check | plain=1 | finds=warning:call-failed
//   | says=warning[call-failed]: clSetKernelArg returned -51
// case: after-a-probe | args=after-a-probe | plain=1 | finds=warning:call-failed
//   | says=warning[call-failed]: clEnqueueNDRangeKernel returned -52
// case: ends-on-a-query | args=ends-on-a-query | plain=1 | finds=warning:call-failed
//   | says=warning[call-failed]: clGetMemObjectInfo returned -30
// case: driver | quirk=refuse-offset | args=offset | plain=1 | finds=warning:call-failed
//   | says=the call meets every condition of the specification | says=cause: likely the driver
// case: memory | quirk=little-memory | args=hoards | plain=1 | finds=warning:call-failed
//   | says=it asks for 300,000 bytes; the program holds 901,024 bytes, and device#1 has
//   | says=clCreateBuffer here holds 900,000 bytes in 3 objects
// case: legal-retries | args=retries | finds=note:call-failed
// case: legal-fails-later | args=fails-later | plain=1 | finds=note:call-failed
// case: legal-probes-last | args=probes-last | finds=note:call-failed
// case: legal-tunes | args=tunes | finds=note:call-failed
// case: legal-falls-back | args=falls-back | plain=1 | finds=note:call-failed
// case: legal-offset | args=offset | absent=call-failed

/* What a program does after a refusal decides whether that is news. */
#include "../common.h"

static cl_int try_launch(cl_kernel kernel, size_t group) {
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, &group, 0, NULL, NULL);
}

static cl_kernel build_unchecked(const char *source) {
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    return clCreateKernel(program, "k", NULL);
}

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "exits tidies-up returns-0 overlooks-launch overlooks-build offset hoards retries "
              "fails-later shares-a-check after-a-probe probes-last ends-on-a-query tunes "
              "falls-back");
    set_up();
    cl_mem buffer = new_buffer(0);
    if (mode_is("exits") || mode_is("returns-0") || mode_is("tidies-up")) {
        REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, 0, 0, NULL);
        if (!mode_is("tidies-up"))
            return mode_is("exits");
        EXPECT(CL_INVALID_MEM_OBJECT, clReleaseMemObject(NULL));
        CHECK(clReleaseMemObject(buffer));
        tear_down();
        return 1;
    }
    if (mode_is("ends-on-a-query")) {
        REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, 0, 0, NULL);
        require_buffer(buffer, 0);
        return clGetMemObjectInfo(buffer, CL_MEM_SIZE, 1, &(char){0}, NULL) != CL_SUCCESS;
    }
    if (mode_is("falls-back")) {
        REFUSED(CL_DEVICE_NOT_FOUND, clCreateContextFromType, NULL, CL_DEVICE_TYPE_GPU, NULL, NULL);
        CREATE(clCreateContextFromType, NULL, CL_DEVICE_TYPE_CPU, NULL, NULL);
        return 1;
    }
    while (mode_is("hoards"))
        CREATE(clCreateBuffer, context, 0, 300000, NULL);

    cl_kernel kernel =
        mode_is("overlooks-build") ? build_unchecked("kernel void k() { x; }") : build_increment();
    if (mode_is("after-a-probe")) {
        REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, 0, 0, NULL);
        return try_launch(kernel, 8) != CL_SUCCESS;
    }
    if (mode_is("shares-a-check")) {
        cl_kernel pair = build_kernel("pair", "kernel void pair(int n, global int *data) {}");
        cl_int error = clSetKernelArg(pair, 0, sizeof(cl_long), &(cl_long){1});
        error |= clSetKernelArg(pair, 1, sizeof buffer, &buffer);
        return error != CL_SUCCESS;
    }
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    if (mode_is("probes-last")) {
        CHECK(try_launch(kernel, 8));
        CHECK(clFinish(queue));
        REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, 0, 0, NULL);
        return 0;
    }
    if (mode_is("tunes"))
        CHECK(try_launch(kernel, 8));
    if (mode_is("offset")) {
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, &(size_t){1}, &(size_t){N - 1}, NULL, 0, NULL,
                                     NULL));
    } else {
        REQUIRE(try_launch(kernel, 7) != CL_SUCCESS, "the launch was taken");
        if (mode_is("retries") || mode_is("fails-later"))
            CHECK(try_launch(kernel, 8));
    }
    cl_int values[N];
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    clReleaseKernel(kernel);
    CHECK(clReleaseMemObject(buffer));
    tear_down();
    return mode_is("fails-later");
}
