// case: newer | env=OCL_ICD_VENDORS=libMesaOpenCL.so.1 | env=LP_CL=1
//   | finds=error:extension-not-advertised
//   | says=clEnqueueBarrierWithWaitList needs OpenCL 1.2, and Clover is OpenCL 1.1
// case: legal | absent=extension-not-advertised

/* Calls an OpenCL 1.2 function without looking at the platform's version. Clover happens to have
 * this one; on other platforms such a call jumps past the end of the driver's table. */
#include "../common.h"

int main(void) {
    set_up();
    CHECK(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
    tear_down();
}
