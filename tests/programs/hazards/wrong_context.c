// case: buffer | args=buffer | plain=1 | finds=error:wrong-context
//   | says=clEnqueueWriteBuffer mixes queue#1 of context#1 with mem#1 of context#2
// case: event | args=event | plain=1 | finds=error:wrong-context
//   | says=with event#1 of context#2
// case: kernel-argument | args=kernel-argument | plain=any | finds=error:wrong-context
//   | says=with argument 0, mem#2, of context#2
// case: legal | args=legal | absent=wrong-context

/* One object of a write or a launch belongs to a second context. */
#include "../common.h"

static cl_context other;

static cl_context context_of(const char *object) {
    return mode_is(object) ? other : context;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "buffer event kernel-argument legal");
    set_up();
    other = CREATE(clCreateContext, NULL, 1, &device, NULL, NULL);
    static cl_int values[N];
    cl_mem buffer = CREATE(clCreateBuffer, context_of("buffer"), CL_MEM_READ_WRITE, BYTES, NULL);
    cl_mem argument =
        CREATE(clCreateBuffer, context_of("kernel-argument"), CL_MEM_COPY_HOST_PTR, BYTES, values);
    cl_event event = CREATE(clCreateUserEvent, context_of("event"));
    CHECK(clSetUserEventStatus(event, CL_COMPLETE));

    write_behind(event, buffer, values, NULL);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, argument);
    launch(queue, kernel, NULL);
    CHECK(clFinish(queue));

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseEvent(event));
    CHECK(clReleaseMemObject(argument));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseContext(other));
    tear_down();
}
