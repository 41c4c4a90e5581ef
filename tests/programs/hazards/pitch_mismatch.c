// case: write | quirk=pitch-write | args=image | plain=1 | finds=error:pitch-mismatch
//   | says=mem#1 came back shifted: row y is off by 48·y pixels
//   | says=clEnqueueWriteImage stepped through host memory with a row pitch of 1,024 bytes (256 pixels), not 832 bytes (208 pixels)
//   | says=clEnqueueReadImage gave the shifted data back | says=--fix pitch-safe-copy
// case: read | quirk=pitch-read | args=image | plain=1 | finds=error:pitch-mismatch
//   | says=clEnqueueReadImage stepped through host memory with a row pitch of 1,024 bytes
// case: read-then-finish | quirk=pitch-read | args=finish | plain=1 | finds=error:pitch-mismatch
//   | says=clEnqueueReadImage stepped
// case: read-then-poll | quirk=pitch-write | args=poll | plain=1 | finds=error:pitch-mismatch
//   | says=clEnqueueWriteImage stepped
// case: part | quirk=pitch-write | args=part | plain=1 | finds=error:pitch-mismatch
//   | says=clEnqueueWriteImage stepped through host memory with a row pitch of 1,024 bytes
// case: map | quirk=pitch-map | args=map | plain=1 | finds=error:pitch-mismatch
//   | says=row y is off by 56·y pixels | says=clEnqueueMapImage stepped
// case: map-to-write | quirk=pitch-map | args=map-to-write | plain=1 | finds=error:pitch-mismatch
//   | says=row y is off by 56·y pixels
// case: volume | quirk=pitch-create | args=volume | plain=1 | finds=error:pitch-mismatch
//   | says=clCreateImage stepped through host memory with a row pitch of 1,024 bytes
// case: volume-read | quirk=pitch-read | args=volume | plain=1 | finds=error:pitch-mismatch
//   | says=clEnqueueReadImage stepped through host memory with a row pitch of 1,024 bytes
// case: rect-write | quirk=pitch-rect-write | args=rect | plain=1 | finds=error:pitch-mismatch
//   | says=row y is off by 192·y bytes | says=clEnqueueWriteBufferRect stepped
// case: rect-read | quirk=pitch-rect-read | args=rect | plain=1 | finds=error:pitch-mismatch
//   | says=clEnqueueReadBufferRect stepped through host memory with a row pitch of 1,024 bytes, not 832
// case: rect-then-plain | quirk=pitch-rect-write | args=rect-then-plain | plain=1
//   | finds=error:pitch-mismatch | says=clEnqueueWriteBufferRect stepped
// case: plain-then-rect | quirk=pitch-rect-read | args=plain-then-rect | plain=1
//   | finds=error:pitch-mismatch | says=clEnqueueReadBufferRect stepped
// case: errors-cancel | quirk=pitch-write,pitch-read | args=finish | options=--verify | plain=1
//   | finds=error:pitch-mismatch | says=--verify read the data back by another route
// case: rect-errors-cancel | quirk=pitch-rect-write,pitch-rect-read | args=rect | options=--verify
//   | plain=1 | finds=error:pitch-mismatch | says=clEnqueueWriteBufferRect stepped
// case: verify-map | quirk=pitch-map | args=map-to-write | options=--verify | plain=1
//   | finds=error:pitch-mismatch | says=--verify read the data back by another route
// case: legal-verify | args=volume | options=--verify | absent=pitch-mismatch
// case: oclgrind | env=OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so | args=create
//   | plain=1 | finds=error:pitch-mismatch
//   | says=clCreateImage stepped through host memory with a row pitch of 800 bytes (200 pixels), not 832
// case: legal-padding-channel | env=OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so
//   | args=padding-channel | absent=pitch-mismatch
// case: legal-create | args=create | absent=pitch-mismatch
// case: short-pitch | args=short-pitch | plain=any | finds=error:pitch-mismatch
//   | says=a host row pitch of 200 bytes is too small for rows of 800 bytes
// case: short-slices | args=short-slices | plain=any | finds=error:pitch-mismatch
//   | says=a host slice pitch of 12,000 bytes is too small for slices of 48,000 bytes
// case: uniform | quirk=pitch-write | args=uniform | plain=any | absent=pitch-mismatch
// case: legal-image | quirk= | args=image | absent=pitch-mismatch
// case: legal-poll | quirk= | args=poll | absent=pitch-mismatch
// case: legal-part | quirk= | args=part | absent=pitch-mismatch
// case: legal-map | quirk= | args=map | absent=pitch-mismatch
// case: legal-map-to-write | quirk= | args=map-to-write | absent=pitch-mismatch
// case: legal-volume | quirk= | args=volume | absent=pitch-mismatch
// case: legal-rect | quirk= | args=rect | absent=pitch-mismatch
// case: legal-shear | args=shear | absent=pitch-mismatch

/* Rows with a gap after each go to the device and come back, by each route that has a pitch. */
#include "../image.h"

enum { WIDTH = 200, HEIGHT = 60, DEPTH = 3, ROW_SIZE = WIDTH * 4, PITCH = ROW_SIZE + 32 };

static const size_t region[3] = {WIDTH, HEIGHT, 1};
static unsigned char *sent, received[PITCH * HEIGHT * DEPTH], packed[ROW_SIZE * HEIGHT * DEPTH];

static void copy_rows(unsigned char *to, size_t to_pitch, const unsigned char *from,
                      size_t from_pitch, size_t rows) {
    for (size_t y = 0; y < rows; y++)
        memcpy(to + y * to_pitch, from + y * from_pitch, ROW_SIZE);
}

static void copy_through_map(cl_mem image, cl_map_flags flags) {
    size_t pitch;
    unsigned char *mapped = CREATE(clEnqueueMapImage, queue, image, CL_TRUE, flags, zero_origin,
                                   region, &pitch, NULL, 0, NULL, NULL);
    if (flags == CL_MAP_READ)
        copy_rows(received, PITCH, mapped, pitch, HEIGHT);
    else
        copy_rows(mapped, pitch, sent, PITCH, HEIGHT);
    CHECK(clEnqueueUnmapMemObject(queue, image, mapped, 0, NULL, NULL));
}

static void read_image(cl_mem image) {
    size_t skip = mode_is("part") ? 8 : 0;
    const size_t origin[3] = {skip, skip, 0}, size[3] = {WIDTH - skip, HEIGHT - skip, 1};
    if (skip)
        copy_rows(received, PITCH, sent, PITCH, HEIGHT);
    cl_event read;
    CHECK(clEnqueueReadImage(queue, image, !mode_is("finish") && !mode_is("poll"), origin, size,
                             PITCH, 0, received + skip * PITCH + skip * 4, 0, NULL, &read));
    CHECK(clFlush(queue));
    if (mode_is("poll"))
        poll_event(read);
    CHECK(clReleaseEvent(read));
}

static cl_mem through_image(void) {
    cl_mem image = new_image(CL_MEM_READ_WRITE, rgba8, WIDTH, HEIGHT, NULL);
    size_t pitch = mode_is("short-pitch") ? WIDTH : PITCH; /* Pixels, where bytes are due. */
    if (mode_is("map-to-write"))
        copy_through_map(image, CL_MAP_WRITE);
    else
        CHECK(clEnqueueWriteImage(queue, image, CL_TRUE, zero_origin, region, pitch, 0, sent, 0,
                                  NULL, NULL));
    if (mode_is("map"))
        copy_through_map(image, CL_MAP_READ);
    else
        read_image(image);
    return image;
}

/* Oclgrind 21.10 ignores this pitch. */
static cl_mem through_creation(void) {
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE2D, WIDTH, HEIGHT, .image_row_pitch = PITCH};
    cl_mem image = CREATE(clCreateImage, context, CL_MEM_COPY_HOST_PTR, &rgba8, &desc, sent);
    read_image(image);
    return image;
}

/* Oclgrind 21.10 stores no padding channel, so a pixel here has four bytes and not eight. */
static cl_mem through_padding_channel(void) {
    const cl_image_format format = {CL_Rx, CL_UNSIGNED_INT32};
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE2D, WIDTH, HEIGHT, .image_row_pitch = ROW_SIZE};
    copy_rows(packed, ROW_SIZE, sent, PITCH, HEIGHT);
    cl_mem image = CREATE(clCreateImage, context, CL_MEM_COPY_HOST_PTR, &format, &desc, packed);
    read_image(image);
    return image;
}

static cl_mem through_volume(void) {
    cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE3D,
                          .image_width = WIDTH,
                          .image_height = HEIGHT,
                          .image_depth = DEPTH,
                          .image_slice_pitch = mode_is("short-slices") ? WIDTH * HEIGHT : 0};
    cl_mem image = CREATE(clCreateImage, context, CL_MEM_COPY_HOST_PTR, &rgba8, &desc, packed);
    /* PoCL accepts the short pitch, and a read would then run past the image's memory. */
    if (mode_is("short-slices"))
        return image;
    const size_t volume[3] = {WIDTH, HEIGHT, DEPTH};
    CHECK(clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, volume, PITCH, PITCH * HEIGHT,
                             received, 0, NULL, NULL));
    return image;
}

/* Moves the rows as a wrong pitch would, on purpose. */
static void shear(cl_mem buffer) {
    cl_kernel kernel = build_kernel("shear", "kernel void shear(global uchar *data) {\n"
                                             "    for (int i = 0; i < 800 * 50; i++)\n"
                                             "        data[i] = data[i + i / 800 * 64];\n"
                                             "}\n");
    set_mem_arg(kernel, 0, buffer);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    CHECK(clReleaseKernel(kernel));
}

static cl_mem through_rect(void) {
    const size_t rect[3] = {ROW_SIZE, HEIGHT, 1}, size = ROW_SIZE * HEIGHT;
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, size, NULL);
    if (mode_is("plain-then-rect"))
        CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, size, packed, 0, NULL, NULL));
    else
        CHECK(clEnqueueWriteBufferRect(queue, buffer, CL_TRUE, zero_origin, zero_origin, rect, 0, 0,
                                       PITCH, 0, sent, 0, NULL, NULL));
    if (mode_is("shear"))
        shear(buffer);
    if (mode_is("rect-then-plain")) {
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, packed, 0, NULL, NULL));
        copy_rows(received, PITCH, packed, ROW_SIZE, HEIGHT);
    } else {
        CHECK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, zero_origin, zero_origin, rect, 0, 0,
                                      PITCH, 0, received, 0, NULL, NULL));
    }
    return buffer;
}

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "image finish poll part map map-to-write uniform short-pitch volume short-slices "
              "create padding-channel rect rect-then-plain plain-then-rect shear");
    set_up();
    sent = new_noise(sizeof received);
    if (mode_is("uniform"))
        memset(sent, 200, sizeof received);
    copy_rows(packed, ROW_SIZE, sent, PITCH, HEIGHT * DEPTH);

    bool is_volume = mode_is("volume") || mode_is("short-slices");
    bool is_rect = strstr(mode, "rect") || mode_is("shear");
    if (mode_is("create"))
        release_mem(through_creation());
    else if (mode_is("padding-channel"))
        release_mem(through_padding_channel());
    else
        release_mem(is_volume ? through_volume() : is_rect ? through_rect() : through_image());
    tear_down();
    if (!mode_is("shear"))
        require_rows(received, PITCH, sent, PITCH, ROW_SIZE, HEIGHT * (is_volume ? DEPTH : 1));
    free(sent);
}
