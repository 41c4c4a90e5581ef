// case: oclgrind | env=OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so
//   | absent=unordered-access,exit-with-work-pending

/* A queue is released with commands pending, and a new one may take its address. The event of its
 * last command still stands for those before it. */
#include "../common.h"

int main(void) {
    set_up();
    cl_mem buffer = new_buffer(0);
    for (cl_int round = 1; round <= 8; round++) {
        cl_command_queue brief = new_queue(0);
        cl_event last;
        CHECK(clEnqueueFillBuffer(brief, buffer, &round, sizeof round, 0, BYTES, 0, NULL, NULL));
        CHECK(clEnqueueMarkerWithWaitList(brief, 0, NULL, &last));
        CHECK(clFlush(brief));
        CHECK(clReleaseCommandQueue(brief));
        cl_command_queue next = new_queue(0);
        poll_event(last);
        require_buffer(buffer, round);
        CHECK(clReleaseEvent(last));
        CHECK(clReleaseCommandQueue(next));
    }
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
