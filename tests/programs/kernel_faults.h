/* For the programs that test --sanitize.
 *
 * A kernel's last argument, `bad`, switches its faults on. So a legal twin runs the same source at
 * the very edge of each fault, and the driver builds it once. The lines that findings must name end
 * in `// bad`, and those that only some drivers' findings name in `// leads there`.
 * tests/e2e/sanitize.rs fails on a finding at any other. */
#ifndef KERNEL_FAULTS_H
#define KERNEL_FAULTS_H

#include "common.h"

enum { GROUP = 64 };

/* Whether to run this part: the mode `legal` runs them all. */
static inline bool runs(const char *part) {
    return mode_is(part) || mode_is("legal");
}

static inline bool is_bad(void) {
    return !mode_is("legal");
}

static inline void set_local_arg(cl_kernel kernel, cl_uint index) {
    CHECK(clSetKernelArg(kernel, index, GROUP * sizeof(cl_int), NULL));
}

/* Sets `bad`, and launches N work-items in groups of GROUP. */
static inline void launch_groups(cl_kernel kernel) {
    cl_uint count;
    CHECK(clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL));
    CHECK(clSetKernelArg(kernel, count - 1, sizeof(cl_int), &(cl_int){is_bad()}));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, &(size_t){GROUP}, 0, NULL,
                                 NULL));
    CHECK(clFinish(queue));
}

static inline cl_mem new_blank_buffer(void) {
    return CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, BYTES, NULL);
}

static inline cl_int element_of(cl_mem buffer, size_t index) {
    cl_int value;
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, index * sizeof value, sizeof value, &value, 0,
                              NULL, NULL));
    return value;
}

#endif
