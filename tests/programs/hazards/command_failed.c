// case: wait | quirk=kernel-fails | args=wait | plain=1 | finds=error:command-failed
//   | says=clEnqueueNDRangeKernel of kernel#1<increment> on queue#1 ended with -
//   | says=clEnqueueReadBuffer of mem#1 on queue#1 is behind it
//   | says=1 error
// case: poll | quirk=kernel-fails | args=poll | plain=1 | finds=error:command-failed
//   | says=kernel#1<increment> on queue#1 ended with -
// case: legal | quirk= | args=wait | absent=command-failed

/* A launch ends with a negative status, and takes the read behind it along. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "wait poll");
    set_up();
    static cl_int values[N];
    cl_mem buffer = new_buffer(0);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);
    cl_event events[2];
    launch(queue, kernel, &events[0]);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, values, 0, NULL, &events[1]));
    CHECK(clFlush(queue));

    if (mode_is("poll"))
        EXPECT(CL_COMPLETE, poll_event(events[0]));
    CHECK(clWaitForEvents(2, events));
    require_all(values, 1);

    CHECK(clReleaseEvent(events[0]));
    CHECK(clReleaseEvent(events[1]));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
