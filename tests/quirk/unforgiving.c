/* A driver that punishes what most let pass. These functions sit above the rest of the driver. */
#include "quirk.h"

enum { GARBAGE = 0xcd, LATE_MS = 1000, MAX_GATES = 64 };

static cl_icd_dispatch below;

/* Memory */

static bool is_blank(cl_mem_flags flags, const void *host) {
    return !host && !(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR));
}

static cl_mem CL_API_CALL create_buffer(cl_context context, cl_mem_flags flags, size_t size,
                                        void *host, cl_int *errcode_ret) {
    bool is_dirty = has_bug(DIRTY_MEMORY) && is_blank(flags, host);
    if (!is_dirty && !has_bug(TIGHT_MEMORY))
        return below.clCreateBuffer(context, flags, size, host, errcode_ret);
    void *bytes = memset(allocate_before_guard_page(size), is_dirty ? GARBAGE : 0, size);
    if (host)
        memcpy(bytes, host, size);
    flags &= ~(cl_mem_flags)(CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR);
    return below.clCreateBuffer(context, flags | CL_MEM_USE_HOST_PTR, size, bytes, errcode_ret);
}

static cl_mem CL_API_CALL create_image(cl_context context, cl_mem_flags flags,
                                       const cl_image_format *format, const cl_image_desc *desc,
                                       void *host, cl_int *errcode_ret) {
    if (!is_blank(flags, host) || !desc || desc->image_type != CL_MEM_OBJECT_IMAGE2D)
        return below.clCreateImage(context, flags, format, desc, host, errcode_ret);
    size_t size = desc->image_width * desc->image_height * sizeof(cl_float4);
    void *bytes = memset(allocate(size), GARBAGE, size);
    cl_mem image = below.clCreateImage(context, flags | CL_MEM_COPY_HOST_PTR, format, desc, bytes,
                                       errcode_ret);
    free(bytes);
    return image;
}

static void *CL_API_CALL allocate_svm(cl_context context, cl_svm_mem_flags flags, size_t size,
                                      cl_uint alignment) {
    void *bytes = below.clSVMAlloc(context, flags, size, alignment);
    return bytes ? memset(bytes, GARBAGE, size) : NULL;
}

/* Commands that start late */

static cl_event gates[MAX_GATES];

static void open_gates(void) {
    for (size_t i = 0; i < COUNT(gates); i++) {
        lock();
        cl_event gate = gates[i];
        gates[i] = NULL;
        unlock();
        if (gate) {
            real.clSetUserEventStatus(gate, CL_COMPLETE);
            real.clReleaseEvent(gate);
        }
    }
}

static void *open_gates_late(void *unused) {
    sleep_ms(LATE_MS);
    open_gates();
    return unused;
}

/* A new wait list, which also has a private user event that `open_gates` sets. */
static cl_event *with_gate(cl_command_queue queue, cl_uint *count, const cl_event *waits) {
    cl_event *list = allocate((*count + 1) * sizeof *list);
    for (cl_uint i = 0; i < *count; i++)
        list[i] = waits[i];
    cl_event gate = list[(*count)++] = real.clCreateUserEvent(queue_context(queue), NULL);
    blocking_may_deadlock = true;
    lock();
    size_t slot = 0;
    while (gates[slot])
        if (++slot == COUNT(gates))
            die("too many commands are held back", "64 at most");
    gates[slot] = gate;
    unlock();
    return list;
}

/* For each buffer its last write, and the last launch. They are never released. */
static struct table writes;
static _Atomic(cl_event) last_launch;

static void share_event(cl_event kept, cl_event *event) {
    if (event && kept)
        real.clRetainEvent(*event = kept);
}

static cl_int CL_API_CALL write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                       size_t offset, size_t size, const void *host, cl_uint count,
                                       const cl_event *waits, cl_event *event) {
    cl_event kept = NULL;
    cl_event *list = has_bug(NEEDS_FLUSH) && !blocking ? with_gate(queue, &count, waits) : NULL;
    cl_int error = below.clEnqueueWriteBuffer(queue, buffer, blocking, offset, size, host, count,
                                              list ? list : waits, &kept);
    free(list);
    table_take(&writes, buffer);
    table_put(&writes, buffer, kept);
    share_event(kept, event);
    return error;
}

static cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                 const size_t *offset, const size_t *global, const size_t *local,
                                 cl_uint count, const cl_event *waits, cl_event *event) {
    cl_event kept = NULL, *list = with_gate(queue, &count, waits);
    cl_int error = below.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                                count, list, &kept);
    free(list);
    start_thread(open_gates_late, NULL);
    share_event(last_launch = kept, event);
    return error;
}

static cl_int CL_API_CALL flush(cl_command_queue queue) {
    open_gates();
    return below.clFlush(queue);
}

static cl_int CL_API_CALL finish(cl_command_queue queue) {
    open_gates();
    return below.clFinish(queue);
}

/* Lifetimes */

static atomic_bool torn_down;

static bool is_pending(cl_event event) {
    return event && event_status(event) > CL_COMPLETE;
}

static void tear_down(void) {
    if (is_pending(last_launch))
        crash();
    torn_down = true;
}

static cl_int CL_API_CALL release_mem(cl_mem mem) {
    if (torn_down || (has_bug(EARLY_FREE) && is_pending(table_get(&writes, mem))))
        crash();
    return below.clReleaseMemObject(mem);
}

static cl_int CL_API_CALL unload_compiler(cl_platform_id platform) {
    crash();
    return below.clUnloadPlatformCompiler(platform);
}

/* Threads */

static void be_alone_for_a_moment(void) {
    static atomic_int inside;
    if (inside++)
        crash();
    sleep_ms(2);
    inside--;
}

static cl_int CL_API_CALL get_mem_info(cl_mem mem, cl_mem_info name, size_t room, void *out,
                                       size_t *size_ret) {
    be_alone_for_a_moment();
    return below.clGetMemObjectInfo(mem, name, room, out, size_ret);
}

static cl_int CL_API_CALL set_user_event(cl_event event, cl_int status) {
    be_alone_for_a_moment();
    return below.clSetUserEventStatus(event, status);
}

void patch_unforgiving(cl_icd_dispatch *live) {
    below = *live;
    if (has_bug(DIRTY_MEMORY) || has_bug(TIGHT_MEMORY))
        live->clCreateBuffer = create_buffer;
    if (has_bug(DIRTY_MEMORY)) {
        live->clCreateImage = create_image;
        live->clSVMAlloc = allocate_svm;
    }
    if (has_bug(EARLY_FREE) || has_bug(NEEDS_FLUSH))
        live->clEnqueueWriteBuffer = write_buffer;
    if (has_bug(LATE_KERNELS))
        live->clEnqueueNDRangeKernel = launch;
    if (has_bug(NEEDS_FLUSH))
        live->clFlush = flush;
    if (has_bug(NEEDS_FLUSH) || has_bug(LATE_KERNELS))
        live->clFinish = finish;
    if (has_bug(EARLY_FREE) || has_bug(EXIT_TEARDOWN))
        live->clReleaseMemObject = release_mem;
    if (has_bug(EXIT_TEARDOWN))
        atexit(tear_down);
    if (has_bug(UNLOAD_CRASH))
        live->clUnloadPlatformCompiler = unload_compiler;
    if (has_bug(NOT_THREAD_SAFE)) {
        live->clGetMemObjectInfo = get_mem_info;
        live->clSetUserEventStatus = set_user_event;
    }
}
