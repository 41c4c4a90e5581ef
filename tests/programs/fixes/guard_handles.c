// case: dead | quirk=zombie-memory | args=dead | options=--fix guard-handles | plain=1 | traced=0
//   | finds=error:use-after-release | says=guard-handles kept this from the driver
// case: reused-address | args=reused | options=--fix guard-handles | plain=any | traced=0
//   | finds=error:use-after-release
// case: kept-by-others | args=kept | options=--fix guard-handles
// case: budget | args=budget | options=--fix guard-handles

/* Uses handles after their last release, and expects the errors that the specification names. */
#include "../common.h"

#include <malloc.h>

static void use_dead_handles(void) {
    cl_mem buffer = new_buffer(0), alive = new_buffer(0);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);
    cl_int values[N];
    CHECK(clReleaseMemObject(buffer));
    EXPECT(CL_INVALID_MEM_OBJECT,
           clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    EXPECT(CL_INVALID_MEM_OBJECT, clRetainMemObject(buffer));
    EXPECT(CL_INVALID_MEM_OBJECT, clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    EXPECT(CL_INVALID_MEM_OBJECT,
           clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, NULL, 0, NULL, NULL));
    CHECK(clReleaseKernel(kernel));
    EXPECT(CL_INVALID_KERNEL, clSetKernelArg(kernel, 0, sizeof alive, &alive));

    cl_event event = new_gate();
    open_gate(event);
    EXPECT(CL_INVALID_EVENT, clWaitForEvents(1, &event));
    EXPECT(CL_INVALID_EVENT_WAIT_LIST, clEnqueueMarkerWithWaitList(queue, 1, &event, NULL));
    CHECK(clReleaseMemObject(alive));
    tear_down();
    EXPECT(CL_INVALID_COMMAND_QUEUE, clFlush(queue));
    EXPECT(CL_INVALID_CONTEXT, clRetainContext(context));
}

/* The second release would hit whichever buffer got the address. */
static void release_twice(void) {
    for (int i = 0; i < 50; i++) {
        cl_mem old = new_buffer(0);
        CHECK(clReleaseMemObject(old));
        cl_mem new = new_buffer(i);
        REQUIRE(new != old, "the address is reused");
        CHECK(clReleaseMemObject(old));
        require_buffer(new, i);
        CHECK(clReleaseMemObject(new));
    }
}

static void use_what_others_keep(void) {
    cl_kernel kernel = build_increment();
    cl_program program;
    cl_uint before, after;
    CHECK(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL));
    CHECK(clRetainProgram(program));
    CHECK(clReleaseKernel(kernel));
    CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));

    CHECK(clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof before, &before, NULL));
    CHECK(clReleaseMemObject(new_buffer(0)));
    CHECK(clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof after, &after, NULL));
    REQUIRE(before == after, "a released buffer still counts in its context");
}

static void release_much(void) {
    for (int i = 0; i < 20; i++) {
        cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_ALLOC_HOST_PTR, 64 << 20, NULL);
        CHECK(clReleaseMemObject(buffer));
        REQUIRE(mallinfo2().hblkhd < 300 << 20, "%zu bytes are kept", mallinfo2().hblkhd);
    }
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "dead reused kept budget");
    set_up();
    (mode_is("dead")     ? use_dead_handles
     : mode_is("reused") ? release_twice
     : mode_is("kept")   ? use_what_others_keep
                         : release_much)();
}
