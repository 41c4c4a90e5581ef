// case: destructor | args=destructor | options=--capture
// case: times | args=times | options=--capture

/* The program learns that a slow kernel is over in an unusual way, and then reads its result on
 * another queue. */
#include "../common.h"

static atomic_bool is_destroyed;

static void CL_CALLBACK on_destroyed(cl_mem mem, void *nothing) {
    (void)mem, (void)nothing;
    is_destroyed = true;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "destructor times");
    set_up();
    cl_command_queue other = new_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_mem input = new_buffer(5), output = new_buffer(0);
    cl_kernel kernel = build_kernel("copy", "kernel void copy(global int *in, global int *out) {\n"
                                            "    for (volatile int i = 0; i < 50000; i++) {}\n"
                                            "    out[get_global_id(0)] = in[get_global_id(0)];\n"
                                            "}");
    set_mem_arg(kernel, 0, input);
    set_mem_arg(kernel, 1, output);
    cl_event launched;
    cl_ulong end;
    launch(other, kernel, mode_is("times") ? &launched : NULL);
    CHECK(clFlush(other));
    if (mode_is("times")) {
        while (clGetEventProfilingInfo(launched, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL))
            sleep_ms(1);
    } else {
        CHECK(clSetMemObjectDestructorCallback(input, on_destroyed, NULL));
        CHECK(clReleaseKernel(kernel));
        CHECK(clReleaseMemObject(input));
        await_flag(&is_destroyed);
    }
    require_buffer(output, 5);
    CHECK(clFinish(other));
    tear_down();
}
