// case: plain | args=plain | absent=use-after-release
// case: guarded | args=plain | options=--fix guard-handles | absent=use-after-release
// case: typedef | args=typedef | absent=use-after-release
// case: rusticl | args=typedef
//   | env=OCL_ICD_VENDORS=libRusticlOpenCL.so.1 | env=RUSTICL_ENABLE=llvmpipe
//   | absent=use-after-release

/* Three kernel arguments are numbers that equal buffers' handles. One buffer is released before its
 * number is set, one after, and one lives. In `plain` only the source tells their types, and in
 * `typedef` only the driver does. */
#include "../common.h"

static void set_number(cl_kernel kernel, cl_uint index, cl_mem mem) {
    cl_ulong number = (size_t)mem;
    CHECK(clSetKernelArg(kernel, index, sizeof number, &number));
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "plain typedef");
    set_up();
    const char *source[] = {
        "typedef ulong tag; kernel void label(global ulong *out, const ulong early, ",
        mode_is("plain") ? "unsigned long" : "tag",
        " late, ulong live) { out[0] = early; out[1] = late; out[2] = live; }",
    };
    cl_program program = CREATE(clCreateProgramWithSource, context, 3, source, NULL);
    const char *options = mode_is("plain") ? "-DUNUSED" : "-cl-kernel-arg-info";
    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    cl_kernel kernel = CREATE(clCreateKernel, program, "label");
    CHECK(clReleaseProgram(program));

    cl_mem out = new_buffer(0), early = new_buffer(0), late = new_buffer(0);
    CHECK(clReleaseMemObject(early));
    set_mem_arg(kernel, 0, out);
    set_number(kernel, 1, early);
    set_number(kernel, 2, late);
    set_number(kernel, 3, out);
    CHECK(clReleaseMemObject(late));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));

    cl_ulong found[3];
    CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof found, found, 0, NULL, NULL));
    REQUIRE(found[0] == (size_t)early && found[1] == (size_t)late && found[2] == (size_t)out,
            "the kernel got other numbers");
    CHECK(clReleaseMemObject(out));
    CHECK(clReleaseKernel(kernel));
    tear_down();
}
