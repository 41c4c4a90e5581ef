/* The life of a shared object, whichever graphics API it comes from. */
#include "quirk.h"

enum { SLOW_INTEROP_MS = 10 };

static struct table objects;

struct shared *find_shared(cl_mem mem, const struct graphics_api *api) {
    struct shared *object = table_get(&objects, mem);
    return object && object->api == api ? object : NULL;
}

/* Creates the plain object behind a shared one. A buffer needs no format. */
cl_mem share(cl_context context, const struct shared *object, const cl_image_format *format,
             cl_int *errcode_ret) {
    if (object->flags & ~(cl_mem_flags)(CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY))
        return fail(CL_INVALID_VALUE, errcode_ret);
    cl_image_desc desc = {.image_type = object->image_type,
                          .image_width = object->region[0],
                          .image_height = object->region[1],
                          .image_depth = object->region[2]};
    cl_mem mem =
        object->image_type
            ? real.clCreateImage(context, object->flags, format, &desc, NULL, errcode_ret)
            : real.clCreateBuffer(context, object->flags, object->region[0], NULL, errcode_ret);
    if (mem) {
        struct shared *record = duplicate(object, sizeof *object);
        record->mem = mem;
        record->creator = thread_id();
        record->references = 1;
        if (object->api->count)
            object->api->count(object, true);
        table_put(&objects, mem, record);
    }
    return mem;
}

/* Enqueues a copy of the bytes, which the caller may free at once, behind *last. */
cl_int upload(cl_command_queue queue, const struct shared *object, void *bytes, size_t size,
              cl_event *last) {
    static const size_t origin[3];
    cl_int error;
    cl_mem staging =
        real.clCreateBuffer(queue_context(queue), CL_MEM_COPY_HOST_PTR, size, bytes, &error);
    if (error)
        return error;
    cl_event copy = NULL;
    error = object->image_type
                ? real.clEnqueueCopyBufferToImage(queue, staging, object->mem, 0, origin,
                                                  object->region, 1, last, &copy)
                : real.clEnqueueCopyBuffer(queue, staging, object->mem, 0, 0, size, 1, last, &copy);
    real.clReleaseMemObject(staging);
    advance(last, copy);
    return error;
}

static cl_int check_states(const struct graphics_api *api, bool acquire, cl_uint count,
                           const cl_mem *mems) {
    if ((count == 0) != (mems == NULL))
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < count; i++) {
        struct shared *object = find_shared(mems[i], api);
        if (!object)
            return api->not_shared;
        cl_int error = acquire ? api->already_acquired : api->not_acquired;
        if (object->acquired == acquire && error)
            return error;
    }
    return CL_SUCCESS;
}

/* Acquires or releases: a marker for the wait list, then one copy for each object, in a chain. */
cl_int set_acquired(const struct graphics_api *api, bool acquire, cl_command_queue queue,
                    cl_uint count, const cl_mem *mems, cl_uint wait_count, const cl_event *waits,
                    cl_event *event) {
    cl_int error = check_states(api, acquire, count, mems);
    if (error)
        return error;
    if (has_bug(SLOW_INTEROP))
        sleep_ms(SLOW_INTEROP_MS);
    if (acquire && has_bug(ACQUIRE_HANGS))
        hold_queue(queue, FOREVER);
    else if (acquire && has_bug(ACQUIRE_FAILS))
        hold_queue(queue, THEN_FAIL);

    cl_event last;
    error = real.clEnqueueMarkerWithWaitList(queue, wait_count, waits, &last);
    if (error)
        return error;
    for (cl_uint i = 0; i < count && !error; i++) {
        struct shared *object = find_shared(mems[i], api);
        object->acquired = acquire;
        error = (acquire ? api->copy_in : api->copy_out)(queue, object, &last);
    }
    hand_over_event(last, acquire ? api->acquire_command : api->release_command,
                    error ? NULL : event);
    return error;
}

static cl_int CL_API_CALL retain_mem(cl_mem mem) {
    struct shared *object = table_get(&objects, mem);
    if (object)
        object->references++;
    return real.clRetainMemObject(mem);
}

static cl_int CL_API_CALL release_mem(cl_mem mem) {
    struct shared *object = table_get(&objects, mem);
    if (object && --object->references == 0) {
        if (has_bug(CROSS_THREAD_CRASH) && object->creator != thread_id())
            crash();
        if (object->api->count)
            object->api->count(object, false);
        free(table_take(&objects, mem));
    }
    return has_bug(ZOMBIE_MEMORY) ? CL_SUCCESS : real.clReleaseMemObject(mem);
}

void patch_shared(cl_icd_dispatch *live) {
    live->clRetainMemObject = retain_mem;
    live->clReleaseMemObject = release_mem;
}
