// case: profiling | args=profiling | absent=unordered-access
// case: destructor | args=destructor | absent=unordered-access
// case: sub-buffer | args=sub-buffer | absent=unordered-access

/* The program learns that a copy is over from its times, or from its source's destruction. Then it
 * reads the result on another queue. */
#include "../common.h"

static atomic_bool is_destroyed;

static void CL_CALLBACK destroyed(cl_mem mem, void *flag) {
    (void)mem;
    *(atomic_bool *)flag = true;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "profiling destructor sub-buffer");
    set_up();
    cl_command_queue other = new_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_mem whole = new_buffer(7), source = whole, target = new_buffer(0);
    CHECK(clSetMemObjectDestructorCallback(whole, destroyed, &is_destroyed));
    if (mode_is("sub-buffer")) {
        source = CREATE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                        &(cl_buffer_region){0, BYTES});
        CHECK(clReleaseMemObject(whole));
    }
    cl_event copy = NULL;
    CHECK(clEnqueueCopyBuffer(other, source, target, 0, 0, BYTES, 0, NULL,
                              mode_is("profiling") ? &copy : NULL));
    CHECK(clFlush(other));

    cl_ulong end;
    while (copy && clGetEventProfilingInfo(copy, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL))
        sleep_ms(1);
    if (!copy) {
        CHECK(clReleaseMemObject(source));
        await_flag(&is_destroyed);
    }
    require_buffer(target, 7);

    if (copy) {
        CHECK(clReleaseEvent(copy));
        CHECK(clReleaseMemObject(source));
    }
    CHECK(clFinish(other));
    CHECK(clReleaseMemObject(target));
    CHECK(clReleaseCommandQueue(other));
    tear_down();
}
