// case: legal | absent=host-memory-changed,freed-in-flight,unordered-access

/* Commands behind a user event that fails never run, so their memory is the program's again. */
#include "../common.h"

int main(void) {
    set_up();
    cl_command_queue doomed = new_queue(0);
    static cl_int source[N];
    cl_mem buffer = new_buffer(5);
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    REQUIRE(shared, "the device has no SVM");

    cl_event gate = new_gate(), write, fill;
    CHECK(clEnqueueWriteBuffer(doomed, buffer, CL_FALSE, 0, BYTES, source, 1, &gate, &write));
    CHECK(clEnqueueSVMMemFill(doomed, shared, source, sizeof *source, BYTES, 1, &write, &fill));
    CHECK(clSetUserEventStatus(gate, -1));

    set_all(source, 9);
    clSVMFree(context, shared);
    require_buffer(buffer, 5);
    REQUIRE(poll_event(fill) < 0, "the fill has run");

    CHECK(clReleaseEvent(gate));
    CHECK(clReleaseEvent(write));
    CHECK(clReleaseEvent(fill));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseCommandQueue(doomed));
    tear_down();
}
