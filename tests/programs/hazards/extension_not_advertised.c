// case: newer | env=OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so | plain=crash
//   | finds=error:extension-not-advertised,error:crash-in-call
//   | says=clCreateCommandQueueWithProperties needs OpenCL 2.0, and Oclgrind is OpenCL 1.2
// case: legal | absent=extension-not-advertised

/* Calls an OpenCL 2.0 function without looking at the platform's version. */
#include "../common.h"

int main(void) {
    set_up();
    cl_command_queue newer = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    if (newer)
        CHECK(clReleaseCommandQueue(newer));
    tear_down();
}
