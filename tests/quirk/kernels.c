/* Kernel launches that fail, or that take the process down. */
#include "quirk.h"

static cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                 const size_t *offset, const size_t *global, const size_t *local,
                                 cl_uint wait_count, const cl_event *waits, cl_event *event) {
    if (has_bug(THREAD_CRASH))
        hold_queue(queue, THEN_CRASH);
    else if (has_bug(KERNEL_FAILS))
        hold_queue(queue, THEN_FAIL);
    return real.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                       wait_count, waits, event);
}

void patch_kernels(cl_icd_dispatch *live) {
    live->clEnqueueNDRangeKernel = launch;
}
