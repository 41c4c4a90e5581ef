/* Reads and writes: when a write takes its bytes, and which pitch a transfer uses. */
#include "quirk.h"

enum { RECT_PIXEL_SIZE = 4 };

/* Decides whether a write blocks. PoCL takes a non-blocking write's bytes at some later moment;
 * this driver takes them at once where that is safe, or as late as it can with the bug on. */
static cl_bool time_write(cl_command_queue queue, cl_bool blocking, cl_uint wait_count) {
    if (blocking)
        end_holds();
    else if (has_bug(DEFERRED_WRITE))
        hold_queue(queue, THEN_RUN);
    return blocking || (wait_count == 0 && !blocking_may_deadlock);
}

static cl_bool time_read(cl_bool blocking) {
    if (blocking)
        end_holds();
    return blocking;
}

/* An image or rect transfer that strides through host memory by the wrong pitch. */
struct skewed {
    cl_command_type type;
    cl_command_queue queue;
    cl_mem mem;
    const size_t *origin, *region;
    size_t buffer_pitch, buffer_slice_pitch;
    char *host;
    size_t row_size, host_pitch, host_slice_pitch, padded_pitch;
};

/* Leaves out the rows that would lie outside the program's memory. */
static cl_int enqueue_slice(const struct skewed *t, size_t z, cl_bool blocking, cl_uint wait_count,
                            const cl_event *waits, cl_event *event) {
    size_t pitch = t->host_pitch ? t->host_pitch : t->row_size;
    char *host = t->host + z * (t->host_slice_pitch ? t->host_slice_pitch : pitch * t->region[1]);
    size_t rows = (t->region[1] - 1) * pitch / t->padded_pitch + 1;
    size_t region[3] = {t->region[0], rows < t->region[1] ? rows : t->region[1], 1};
    size_t origin[3] = {t->origin[0], t->origin[1], t->origin[2] + z}, zero[3] = {0};

    switch (t->type) {
    case CL_COMMAND_READ_IMAGE:
        return real.clEnqueueReadImage(t->queue, t->mem, blocking, origin, region, t->padded_pitch,
                                       0, host, wait_count, waits, event);
    case CL_COMMAND_WRITE_IMAGE:
        return real.clEnqueueWriteImage(t->queue, t->mem, blocking, origin, region,
                                        t->padded_pitch, 0, host, wait_count, waits, event);
    case CL_COMMAND_READ_BUFFER_RECT:
        return real.clEnqueueReadBufferRect(t->queue, t->mem, blocking, origin, zero, region,
                                            t->buffer_pitch, t->buffer_slice_pitch,
                                            t->padded_pitch, 0, host, wait_count, waits, event);
    default:
        return real.clEnqueueWriteBufferRect(t->queue, t->mem, blocking, origin, zero, region,
                                             t->buffer_pitch, t->buffer_slice_pitch,
                                             t->padded_pitch, 0, host, wait_count, waits, event);
    }
}

static cl_int enqueue_skewed(const struct skewed *t, cl_bool blocking, cl_uint wait_count,
                             const cl_event *waits, cl_event *event) {
    cl_event last = NULL;
    cl_int error = CL_SUCCESS;
    for (size_t z = 0; z < t->region[2] && !error; z++) {
        cl_event next = NULL;
        error = enqueue_slice(t, z, blocking, z ? 1 : wait_count, z ? &last : waits, &next);
        advance(&last, next);
    }
    if (last)
        hand_over_event(last, t->type, error ? NULL : event);
    return error;
}

static bool has_rows(const struct skewed *t) {
    return t->host && t->origin && t->region && t->region[0] && t->region[1] > 1 && t->region[2];
}

/* Each completes `t`, and says whether the bug applies to it. */
static bool skews_image(struct skewed *t) {
    size_t pixel_size = 0;
    if (!has_rows(t))
        return false;
    t->padded_pitch = padded_image_pitch(t->mem, t->region[0], &pixel_size);
    t->row_size = t->region[0] * pixel_size;
    return t->padded_pitch != 0;
}

static bool skews_rect(struct skewed *t, const size_t *host_origin) {
    if (!has_rows(t) || !host_origin || !t->host_pitch)
        return false;
    t->row_size = t->region[0];
    t->padded_pitch =
        padded_width((t->row_size + RECT_PIXEL_SIZE - 1) / RECT_PIXEL_SIZE) * RECT_PIXEL_SIZE;
    if (!t->buffer_pitch)
        t->buffer_pitch = t->row_size;
    if (!t->buffer_slice_pitch)
        t->buffer_slice_pitch = t->buffer_pitch * t->region[1];
    if (!t->host_slice_pitch)
        t->host_slice_pitch = t->host_pitch * t->region[1];
    t->host += host_origin[0] + host_origin[1] * t->host_pitch;
    t->host += host_origin[2] * t->host_slice_pitch;
    return t->padded_pitch != t->row_size;
}

static cl_int CL_API_CALL read_image(cl_command_queue queue, cl_mem image, cl_bool blocking,
                                     const size_t *origin, const size_t *region, size_t pitch,
                                     size_t slice_pitch, void *host, cl_uint wait_count,
                                     const cl_event *waits, cl_event *event) {
    blocking = time_read(blocking);
    struct skewed t = {CL_COMMAND_READ_IMAGE,
                       queue,
                       image,
                       origin,
                       region,
                       .host = host,
                       .host_pitch = pitch,
                       .host_slice_pitch = slice_pitch};
    if (has_bug(PITCH_READ) && skews_image(&t))
        return enqueue_skewed(&t, blocking, wait_count, waits, event);
    return real.clEnqueueReadImage(queue, image, blocking, origin, region, pitch, slice_pitch,
                                   host, wait_count, waits, event);
}

static cl_int CL_API_CALL write_image(cl_command_queue queue, cl_mem image, cl_bool blocking,
                                      const size_t *origin, const size_t *region, size_t pitch,
                                      size_t slice_pitch, const void *host, cl_uint wait_count,
                                      const cl_event *waits, cl_event *event) {
    blocking = time_write(queue, blocking, wait_count);
    struct skewed t = {CL_COMMAND_WRITE_IMAGE,
                       queue,
                       image,
                       origin,
                       region,
                       .host = (char *)host,
                       .host_pitch = pitch,
                       .host_slice_pitch = slice_pitch};
    if (has_bug(PITCH_WRITE) && skews_image(&t))
        return enqueue_skewed(&t, blocking, wait_count, waits, event);
    return real.clEnqueueWriteImage(queue, image, blocking, origin, region, pitch, slice_pitch,
                                    host, wait_count, waits, event);
}

static cl_int CL_API_CALL read_rect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                    const size_t *origin, const size_t *host_origin,
                                    const size_t *region, size_t pitch, size_t slice_pitch,
                                    size_t host_pitch, size_t host_slice_pitch, void *host,
                                    cl_uint wait_count, const cl_event *waits, cl_event *event) {
    blocking = time_read(blocking);
    struct skewed t = {CL_COMMAND_READ_BUFFER_RECT,
                       queue,
                       buffer,
                       origin,
                       region,
                       pitch,
                       slice_pitch,
                       host,
                       .host_pitch = host_pitch,
                       .host_slice_pitch = host_slice_pitch};
    if (has_bug(PITCH_RECT_READ) && skews_rect(&t, host_origin))
        return enqueue_skewed(&t, blocking, wait_count, waits, event);
    return real.clEnqueueReadBufferRect(queue, buffer, blocking, origin, host_origin, region,
                                        pitch, slice_pitch, host_pitch, host_slice_pitch, host,
                                        wait_count, waits, event);
}

static cl_int CL_API_CALL write_rect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                     const size_t *origin, const size_t *host_origin,
                                     const size_t *region, size_t pitch, size_t slice_pitch,
                                     size_t host_pitch, size_t host_slice_pitch, const void *host,
                                     cl_uint wait_count, const cl_event *waits, cl_event *event) {
    blocking = time_write(queue, blocking, wait_count);
    struct skewed t = {CL_COMMAND_WRITE_BUFFER_RECT,
                       queue,
                       buffer,
                       origin,
                       region,
                       pitch,
                       slice_pitch,
                       (char *)host,
                       .host_pitch = host_pitch,
                       .host_slice_pitch = host_slice_pitch};
    if (has_bug(PITCH_RECT_WRITE) && skews_rect(&t, host_origin))
        return enqueue_skewed(&t, blocking, wait_count, waits, event);
    return real.clEnqueueWriteBufferRect(queue, buffer, blocking, origin, host_origin, region,
                                         pitch, slice_pitch, host_pitch, host_slice_pitch, host,
                                         wait_count, waits, event);
}

static cl_int CL_API_CALL read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                      size_t offset, size_t size, void *host, cl_uint wait_count,
                                      const cl_event *waits, cl_event *event) {
    return real.clEnqueueReadBuffer(queue, buffer, time_read(blocking), offset, size, host,
                                    wait_count, waits, event);
}

static cl_int CL_API_CALL write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                       size_t offset, size_t size, const void *host,
                                       cl_uint wait_count, const cl_event *waits,
                                       cl_event *event) {
    return real.clEnqueueWriteBuffer(queue, buffer, time_write(queue, blocking, wait_count),
                                     offset, size, host, wait_count, waits, event);
}

void patch_transfers(cl_icd_dispatch *live) {
    live->clEnqueueReadImage = read_image;
    live->clEnqueueWriteImage = write_image;
    live->clEnqueueReadBufferRect = read_rect;
    live->clEnqueueWriteBufferRect = write_rect;
    live->clEnqueueReadBuffer = read_buffer;
    live->clEnqueueWriteBuffer = write_buffer;
}
