// case: profiled | options=--profile

/* A known amount of work, for the figures of `stats` and `export`. It prints the device's own total
 * for `timed`, and makes one call that fails. */
#include "../common.h"

enum { LARGE = 1 << 20, LAUNCHES = 200, PAUSE_MS = 50 };

static cl_ulong device_time(cl_event event, cl_profiling_info name) {
    cl_ulong time;
    CHECK(clGetEventProfilingInfo(event, name, sizeof time, &time, NULL));
    return time;
}

/* At most 3 MiB at once: the sub-buffer adds nothing, and keeps its parent's bytes. */
static void move_data(void) {
    void *host = allocate(LARGE);
    cl_mem parent = CREATE(clCreateBuffer, context, 0, 2 * LARGE, NULL);
    cl_mem part = CREATE(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION,
                         &(cl_buffer_region){0, LARGE});
    CHECK(clReleaseMemObject(parent));
    cl_mem copy = CREATE(clCreateBuffer, context, 0, LARGE, NULL);
    for (int i = 0; i < 3; i++)
        CHECK(clEnqueueWriteBuffer(queue, part, CL_TRUE, 0, LARGE, host, 0, NULL, NULL));
    CHECK(clEnqueueCopyBuffer(queue, part, copy, 0, 0, LARGE, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, copy, CL_TRUE, 0, LARGE / 2, host, 0, NULL, NULL));
    CHECK(clReleaseMemObject(part));
    CHECK(clReleaseMemObject(copy));
    free(host);
}

int main(void) {
    set_up();
    move_data();
    cl_kernel increment = build_increment();
    cl_kernel timed = build_kernel("timed", "kernel void timed(global int *data) { data[0] = 1; }");
    cl_mem buffer = new_buffer(0);
    set_mem_arg(increment, 0, buffer);
    set_mem_arg(timed, 0, buffer);
    EXPECT(CL_INVALID_ARG_INDEX, clSetKernelArg(timed, 9, sizeof buffer, &buffer));
    for (int i = 0; i < LAUNCHES; i++)
        launch(queue, increment, NULL);
    CHECK(clFinish(queue));
    sleep_ms(PAUSE_MS);

    cl_command_queue profiled = new_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_ulong total = 0;
    for (int i = 0; i < 5; i++) {
        cl_event event;
        CHECK(clEnqueueNDRangeKernel(profiled, timed, 2, NULL, (size_t[]){8, i < 3 ? 4 : 2},
                                     (size_t[]){4, 2}, 0, NULL, &event));
        CHECK(clWaitForEvents(1, &event));
        total += device_time(event, CL_PROFILING_COMMAND_END) -
                 device_time(event, CL_PROFILING_COMMAND_START);
        CHECK(clReleaseEvent(event));
    }
    printf("%lu\n", total);
    CHECK(clReleaseCommandQueue(profiled));
    CHECK(clReleaseKernel(increment));
    CHECK(clReleaseKernel(timed));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
