// case: errors | args=errors | options=--fix pitch-safe-copy
// case: errors-on-a-gpu | quirk=gl-wrong-device | args=errors | options=--fix pitch-safe-copy
// case: cancel | args=cancel | options=--fix pitch-safe-copy
// case: cancel-on-a-gpu | quirk=gl-wrong-device | args=cancel | options=--fix pitch-safe-copy
// case: gated-rect-on-clover | env=OCL_ICD_VENDORS=libMesaOpenCL.so.1 | env=LP_CL=1 | args=rect
//   | options=--fix pitch-safe-copy
// case: lent-on-clover | env=OCL_ICD_VENDORS=libMesaOpenCL.so.1 | env=LP_CL=1 | args=lent
//   | options=--fix pitch-safe-copy | plain=1 | traced=0
// case: counts-on-a-gpu | quirk=gl-wrong-device | args=counts | options=--fix pitch-safe-copy
// case: burst-on-a-gpu | quirk=gl-wrong-device,pitch-write,pitch-read | args=burst
//   | options=--fix pitch-safe-copy | plain=1 | traced=0

/* What must stay as it is when transfers take another route. */
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include "../image.h"

enum { W = 50, H = 20, ROW = W * 4, PITCH = 3 * ROW, FRAMES = 100 };

static const size_t whole[3] = {W, H, 1};
static unsigned char pixels[H * PITCH];

static cl_int read_whole(cl_mem image, cl_bool blocking, cl_event gate, cl_event *event) {
    return clEnqueueReadImage(queue, image, blocking, zero_origin, whole, PITCH, 0, pixels, !!gate,
                              gate ? &gate : NULL, event);
}

static cl_int write_whole(cl_mem image, const void *from, cl_event gate, cl_event *event) {
    return clEnqueueWriteImage(queue, image, CL_FALSE, zero_origin, whole, PITCH, 0, from, !!gate,
                               gate ? &gate : NULL, event);
}

static void errors(cl_mem image) {
    cl_mem closed = new_image(CL_MEM_HOST_NO_ACCESS | CL_MEM_COPY_HOST_PTR, rgba8, W, H, pixels);
    EXPECT(CL_INVALID_OPERATION, read_whole(closed, CL_TRUE, NULL, NULL));
    EXPECT(CL_INVALID_OPERATION, write_whole(closed, pixels, NULL, NULL));
    CHECK(clReleaseMemObject(closed));
    EXPECT(CL_INVALID_MEM_OBJECT, read_whole(NULL, CL_TRUE, NULL, NULL));
    EXPECT(CL_INVALID_VALUE, write_whole(image, NULL, NULL, NULL));
    EXPECT(CL_INVALID_VALUE, clEnqueueReadImage(queue, image, CL_TRUE, (size_t[]){1, 0, 0}, whole,
                                                0, 0, pixels, 0, NULL, NULL));
    EXPECT(CL_INVALID_EVENT_WAIT_LIST, clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, whole,
                                                          0, 0, pixels, 1, NULL, NULL));
    EXPECT(CL_INVALID_VALUE, clEnqueueUnmapMemObject(queue, image, pixels, 0, NULL, NULL));
}

static void cancel(cl_mem image) {
    for (int round = 0; round < 20; round++) {
        cl_event gate = new_gate(), event;
        memset(pixels, 7, sizeof pixels);
        CHECK(round % 2 ? read_whole(image, CL_FALSE, gate, &event)
                        : write_whole(image, pixels, gate, &event));
        CHECK(clSetUserEventStatus(gate, -1));
        REQUIRE(poll_event(event) < 0, "a cancelled transfer completed");
        REQUIRE(pixels[0] == 7, "a cancelled read wrote");
        CHECK(clReleaseEvent(gate));
        CHECK(clReleaseEvent(event));
    }
    CHECK(read_whole(image, CL_TRUE, NULL, NULL));
    REQUIRE(pixels[0] == 0, "a cancelled write wrote");
}

static cl_uint references(cl_mem image) {
    cl_uint counts[3];
    CHECK(clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, 4, &counts[0], NULL));
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, 4, &counts[1], NULL));
    CHECK(clGetMemObjectInfo(image, CL_MEM_REFERENCE_COUNT, 4, &counts[2], NULL));
    return counts[0] + counts[1] + counts[2];
}

/* PoCL counts objects and the last command in their context, and lets go a little late. */
static void counts(cl_mem image) {
    CHECK(clEnqueueFillImage(queue, image, pixels, zero_origin, whole, 0, NULL, NULL));
    CHECK(clFinish(queue));
    cl_uint before = references(image);
    CHECK(clReleaseMemObject(new_image(CL_MEM_COPY_HOST_PTR, rgba8, W, H, pixels)));
    CHECK(write_whole(image, pixels, NULL, NULL));
    CHECK(read_whole(image, CL_FALSE, NULL, NULL));
    CHECK(clEnqueueFillImage(queue, image, pixels, zero_origin, whole, 0, NULL, NULL));
    CHECK(clFinish(queue));
    for (int tries = 0; tries < 5000 && references(image) > before; tries++)
        sleep_ms(1);
    REQUIRE(references(image) <= before, "%u references became %u", before, references(image));
}

/* Many frames are in flight at once, and none may get another's bytes. */
static void burst(cl_mem image) {
    unsigned char *sent = new_noise(FRAMES * H * PITCH), *received = allocate(FRAMES * H * PITCH);
    cl_event gate = new_gate();
    for (size_t at = 0; at < FRAMES * H * PITCH; at += H * PITCH) {
        CHECK(write_whole(image, sent + at, gate, NULL));
        CHECK(clEnqueueReadImage(queue, image, CL_FALSE, zero_origin, whole, PITCH, 0,
                                 received + at, 0, NULL, NULL));
    }
    open_gate(gate);
    CHECK(clFinish(queue));
    require_rows(received, PITCH, sent, PITCH, ROW, FRAMES * H);
    free(sent);
    free(received);
}

/* Clover crashes if a buffer is released while a command waits to use it. */
static void gated_rect(void) {
    unsigned char *sent = new_noise(H * ROW);
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, H * ROW, sent);
    cl_event gate = new_gate();
    CHECK(clEnqueueReadBufferRect(queue, buffer, CL_FALSE, zero_origin, zero_origin,
                                  (size_t[]){ROW, H, 1}, ROW, 0, PITCH, 0, pixels, 1, &gate, NULL));
    open_gate(gate);
    CHECK(clFinish(queue));
    require_rows(pixels, PITCH, sent, ROW, ROW, H);
    CHECK(clReleaseMemObject(buffer));
    free(sent);
}

static void large(void) {
    enum { SIDE = 201, WIDE = SIDE * 4 + 20, WIDER = WIDE + 12 };
    const size_t all[3] = {SIDE, SIDE, 1};
    unsigned char *sent = new_noise(SIDE * WIDE), *received = allocate(SIDE * WIDER);
    cl_mem image = new_image(0, rgba8, SIDE, SIDE, NULL);
    CHECK(clEnqueueWriteImage(queue, image, CL_TRUE, zero_origin, all, WIDE, 0, sent, 0, NULL,
                              NULL));
    CHECK(clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, all, WIDER, 0, received, 0, NULL,
                             NULL));
    require_rows(received, WIDER, sent, WIDE, SIDE * 4, SIDE);
    CHECK(clReleaseMemObject(image));
    free(sent);
    free(received);
}

/* Packed rows in the program's own memory, which Clover takes for padded ones. */
static void lent(void) {
    unsigned char *rows = new_noise(sizeof pixels);
    cl_mem image = CREATE(clCreateImage2D, context, CL_MEM_USE_HOST_PTR, &rgba8, W, H, 0, rows);
    CHECK(read_whole(image, CL_TRUE, NULL, NULL));
    require_rows(pixels, PITCH, rows, ROW, ROW, H);
    CHECK(clReleaseMemObject(image));
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "errors cancel counts burst rect large lent");
    find_and_name_device();
    open_context(NULL);
    if (mode_is("rect") || mode_is("large") || mode_is("lent")) {
        (mode_is("rect") ? gated_rect : mode_is("lent") ? lent : large)();
        tear_down();
        return 0;
    }
    cl_mem image = new_image(mode_is("counts") ? 0 : CL_MEM_COPY_HOST_PTR, rgba8, W, H,
                             mode_is("counts") ? NULL : pixels);
    if (mode_is("errors"))
        errors(image);
    else if (mode_is("cancel"))
        cancel(image);
    else if (mode_is("counts"))
        counts(image);
    else
        burst(image);
    CHECK(clReleaseMemObject(image));
    tear_down();
}
