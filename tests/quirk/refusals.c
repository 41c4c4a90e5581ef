/* A driver that refuses legal calls. */
#include "quirk.h"

enum { ROOM = 1 << 20 };

static cl_icd_dispatch below;

static cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                 const size_t *offset, const size_t *all, const size_t *group,
                                 cl_uint count, const cl_event *list, cl_event *event) {
    if (offset)
        return CL_INVALID_GLOBAL_OFFSET;
    return below.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, all, group, count, list,
                                        event);
}

static cl_mem CL_API_CALL create_buffer(cl_context context, cl_mem_flags flags, size_t size,
                                        void *host, cl_int *error) {
    static size_t taken;
    if (size > ROOM - taken) {
        if (error)
            *error = CL_MEM_OBJECT_ALLOCATION_FAILURE;
        return NULL;
    }
    taken += size;
    return below.clCreateBuffer(context, flags, size, host, error);
}

void patch_refusals(cl_icd_dispatch *live) {
    below = *live;
    if (has_bug(REFUSE_OFFSET))
        live->clEnqueueNDRangeKernel = launch;
    if (has_bug(LITTLE_MEMORY))
        live->clCreateBuffer = create_buffer;
}
