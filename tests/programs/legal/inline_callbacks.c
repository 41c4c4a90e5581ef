// case: legal | absent=blocking-call-in-callback

/* Callbacks that the driver may run inside the program's own call, and that call the API. */
#include "../common.h"

static atomic_bool built, enqueued, destroyed;

static void CL_CALLBACK on_built(cl_program program, void *unused) {
    (void)unused;
    cl_uint devices;
    CHECK(clGetProgramInfo(program, CL_PROGRAM_NUM_DEVICES, sizeof devices, &devices, NULL));
    REQUIRE(devices == 1, "the program has %u devices", devices);
    built = true;
}

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *buffer) {
    (void)event;
    EXPECT(CL_COMPLETE, status);
    CHECK(
        clEnqueueFillBuffer(queue, buffer, &(cl_int){7}, sizeof(cl_int), 0, BYTES, 0, NULL, NULL));
    enqueued = true;
}

static void CL_CALLBACK on_destroyed(cl_mem buffer, void *companion) {
    (void)buffer;
    CHECK(clReleaseMemObject(companion));
    destroyed = true;
}

int main(void) {
    set_up();
    const char *source = "kernel void nothing(void) {}";
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 1, &device, NULL, on_built, NULL));
    await_flag(&built);
    CHECK(clReleaseProgram(program));

    cl_mem buffer = new_buffer(0);
    cl_event event = new_gate();
    CHECK(clSetUserEventStatus(event, CL_COMPLETE));
    CHECK(clSetEventCallback(event, CL_COMPLETE, on_complete, buffer));
    await_flag(&enqueued);
    require_buffer(buffer, 7);
    CHECK(clReleaseEvent(event));

    cl_mem owner = new_buffer(0);
    CHECK(clSetMemObjectDestructorCallback(owner, on_destroyed, buffer));
    CHECK(clReleaseMemObject(owner));
    await_flag(&destroyed);
    tear_down();
}
