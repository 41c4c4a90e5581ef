/* Kernels that come in another order, and launches that fail or take the process down. */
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

static cl_int CL_API_CALL create_in_reverse(cl_program program, cl_uint room, cl_kernel *kernels,
                                            cl_uint *count_ret) {
    cl_uint count = 0;
    cl_int status = real.clCreateKernelsInProgram(program, room, kernels, &count);
    if (status == CL_SUCCESS && count_ret)
        *count_ret = count;
    for (cl_uint i = 0; status == CL_SUCCESS && kernels && i < count / 2; i++) {
        cl_kernel first = kernels[i];
        kernels[i] = kernels[count - 1 - i];
        kernels[count - 1 - i] = first;
    }
    return status;
}

void patch_kernels(cl_icd_dispatch *live) {
    if (has_bug(REVERSED_KERNELS))
        live->clCreateKernelsInProgram = create_in_reverse;
    live->clEnqueueNDRangeKernel = launch;
}
