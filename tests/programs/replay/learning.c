// case: destructor | args=destructor | options=--capture
// case: times | args=times | options=--capture
// case: later | args=later | options=--capture
// case: unconfirmed | args=unconfirmed | options=--capture

/* The program learns that a slow kernel is over in an unusual way, and then reads its result on
 * another queue. In `later`, it learns of a read's end from a later command on another queue. */
#include "../common.h"

static atomic_bool is_destroyed;

static void CL_CALLBACK on_destroyed(cl_mem mem, void *nothing) {
    (void)mem, (void)nothing;
    is_destroyed = true;
}

static void later(cl_command_queue other) {
    static cl_int values[N];
    cl_event marked, followed;
    cl_mem buffer = new_buffer(6);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, values, 0, NULL, NULL));
    CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marked));
    CHECK(clFlush(queue));
    CHECK(clEnqueueBarrierWithWaitList(other, 1, &marked, NULL));
    CHECK(clEnqueueMarkerWithWaitList(other, 0, NULL, &followed));
    CHECK(clWaitForEvents(1, &followed));
    require_all(values, 6);
    set_all(values, -1);
    require_buffer(buffer, 6);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "destructor times later unconfirmed");
    set_up();
    cl_command_queue other = new_queue(CL_QUEUE_PROFILING_ENABLE);
    if (mode_is("later")) {
        later(other);
        return 0;
    }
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
    } else if (mode_is("unconfirmed")) {
        /* It trusts only the read's own status. */
        static cl_int values[N];
        cl_event read;
        CHECK(clEnqueueReadBuffer(other, output, CL_FALSE, 0, BYTES, values, 0, NULL, &read));
        CHECK(clFinish(other));
        poll_event(read);
        require_all(values, 5);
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
