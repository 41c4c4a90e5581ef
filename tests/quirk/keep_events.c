/* Keeps every command's event alive while a bug makes commands fail.
 *
 * PoCL 3.1 locks a failed command's event after dropping its own reference, and aborts if that
 * was the last. These functions sit below the rest of the driver. */
#include "quirk.h"

static cl_icd_dispatch below;

#define UNWRAP(...) __VA_ARGS__
#define KEEPER(name, parameters, ...)                                                          \
    static cl_int CL_API_CALL keep_##name(cl_command_queue queue, UNWRAP parameters,           \
                                          cl_uint count, const cl_event *waits,                \
                                          cl_event *event) {                                   \
        cl_event kept;                                                                         \
        return below.clEnqueue##name(queue, __VA_ARGS__, count, waits, event ? event : &kept); \
    }

/* Parameters between the queue and the wait list. They are only passed on, so letters will do. */
typedef const size_t *xyz;
#define COMMANDS(X)                                                                               \
    X(NDRangeKernel, (cl_kernel a, cl_uint b, xyz c, xyz d, xyz e), a, b, c, d, e)                \
    X(ReadBuffer, (cl_mem a, cl_bool b, size_t c, size_t d, void *e), a, b, c, d, e)              \
    X(WriteBuffer, (cl_mem a, cl_bool b, size_t c, size_t d, const void *e), a, b, c, d, e)       \
    X(CopyBuffer, (cl_mem a, cl_mem b, size_t c, size_t d, size_t e), a, b, c, d, e)              \
    X(FillBuffer, (cl_mem a, const void *b, size_t c, size_t d, size_t e), a, b, c, d, e)         \
    X(ReadImage, (cl_mem a, cl_bool b, xyz c, xyz d, size_t e, size_t f, void *g), a, b, c, d, e, \
      f, g)                                                                                       \
    X(WriteImage, (cl_mem a, cl_bool b, xyz c, xyz d, size_t e, size_t f, const void *g), a, b,   \
      c, d, e, f, g)                                                                              \
    X(CopyImage, (cl_mem a, cl_mem b, xyz c, xyz d, xyz e), a, b, c, d, e)                        \
    X(FillImage, (cl_mem a, const void *b, xyz c, xyz d), a, b, c, d)                             \
    X(CopyImageToBuffer, (cl_mem a, cl_mem b, xyz c, xyz d, size_t e), a, b, c, d, e)             \
    X(CopyBufferToImage, (cl_mem a, cl_mem b, size_t c, xyz d, xyz e), a, b, c, d, e)             \
    X(UnmapMemObject, (cl_mem a, void *b), a, b)

COMMANDS(KEEPER)

static cl_int CL_API_CALL keep_marker(cl_command_queue queue, cl_uint count, const cl_event *waits,
                                      cl_event *event) {
    cl_event kept;
    return below.clEnqueueMarkerWithWaitList(queue, count, waits, event ? event : &kept);
}

static cl_int CL_API_CALL keep_barrier(cl_command_queue queue, cl_uint count,
                                       const cl_event *waits, cl_event *event) {
    cl_event kept;
    return below.clEnqueueBarrierWithWaitList(queue, count, waits, event ? event : &kept);
}

static cl_int CL_API_CALL ignore_release(cl_event event) {
    return event ? CL_SUCCESS : CL_INVALID_EVENT;
}

void keep_events(cl_icd_dispatch *live) {
    if (!has_bug(ACQUIRE_FAILS) && !has_bug(KERNEL_FAILS) && !has_bug(ARRAY_COPY_FAILS))
        return;
    below = *live;
#define PATCH(name, ...) live->clEnqueue##name = keep_##name;
    COMMANDS(PATCH)
    live->clEnqueueMarkerWithWaitList = keep_marker;
    live->clEnqueueBarrierWithWaitList = keep_barrier;
    live->clReleaseEvent = ignore_release;
}
