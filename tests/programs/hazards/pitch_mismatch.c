// case: write | quirk=pitch-write | args=image | plain=1 | finds=error:pitch-mismatch
// case: read | quirk=pitch-read | args=image | plain=1 | finds=error:pitch-mismatch
// case: map | quirk=pitch-map | args=map | plain=1 | finds=error:pitch-mismatch
// case: volume | quirk=pitch-create | args=volume | plain=1 | finds=error:pitch-mismatch
// case: rect-write | quirk=pitch-rect-write | args=rect | plain=1 | finds=error:pitch-mismatch
// case: rect-read | quirk=pitch-rect-read | args=rect | plain=1 | finds=error:pitch-mismatch
// case: short-pitch | args=short-pitch | plain=any | finds=error:pitch-mismatch
// case: legal-image | quirk= | args=image | absent=pitch-mismatch
// case: legal-map | quirk= | args=map | absent=pitch-mismatch
// case: legal-volume | quirk= | args=volume | absent=pitch-mismatch
// case: legal-rect | quirk= | args=rect | absent=pitch-mismatch

/* Rows with a gap after each go to the device and come back, by each route that has a pitch. */
#include "../image.h"

enum { WIDTH = 200, HEIGHT = 60, DEPTH = 3, ROW_SIZE = WIDTH * 4, PITCH = ROW_SIZE + 32 };

static const size_t region[3] = {WIDTH, HEIGHT, 1};
static unsigned char *sent, received[PITCH * HEIGHT * DEPTH];

static cl_mem through_image(void) {
    cl_mem image = new_image(CL_MEM_READ_WRITE, rgba8, WIDTH, HEIGHT, NULL);
    size_t pitch = mode_is("short-pitch") ? WIDTH : PITCH; /* Pixels, where bytes are due. */
    CHECK(clEnqueueWriteImage(queue, image, CL_TRUE, zero_origin, region, pitch, 0, sent, 0, NULL,
                              NULL));
    if (mode_is("map")) {
        unsigned char *mapped = CREATE(clEnqueueMapImage, queue, image, CL_TRUE, CL_MAP_READ,
                                       zero_origin, region, &pitch, NULL, 0, NULL, NULL);
        for (size_t y = 0; y < HEIGHT; y++)
            memcpy(received + y * PITCH, mapped + y * pitch, ROW_SIZE);
        CHECK(clEnqueueUnmapMemObject(queue, image, mapped, 0, NULL, NULL));
    } else {
        CHECK(clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, region, PITCH, 0, received, 0,
                                 NULL, NULL));
    }
    return image;
}

static cl_mem through_volume(void) {
    cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE3D,
                          .image_width = WIDTH,
                          .image_height = HEIGHT,
                          .image_depth = DEPTH};
    static unsigned char packed[ROW_SIZE * HEIGHT * DEPTH];
    for (size_t y = 0; y < HEIGHT * DEPTH; y++)
        memcpy(packed + y * ROW_SIZE, sent + y * PITCH, ROW_SIZE);
    cl_mem image = CREATE(clCreateImage, context, CL_MEM_COPY_HOST_PTR, &rgba8, &desc, packed);
    const size_t volume[3] = {WIDTH, HEIGHT, DEPTH};
    CHECK(clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, volume, PITCH, PITCH * HEIGHT,
                             received, 0, NULL, NULL));
    return image;
}

static cl_mem through_rect(void) {
    const size_t rect[3] = {ROW_SIZE, HEIGHT, 1};
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, ROW_SIZE * HEIGHT, NULL);
    CHECK(clEnqueueWriteBufferRect(queue, buffer, CL_TRUE, zero_origin, zero_origin, rect, 0, 0,
                                   PITCH, 0, sent, 0, NULL, NULL));
    CHECK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, zero_origin, zero_origin, rect, 0, 0,
                                  PITCH, 0, received, 0, NULL, NULL));
    return buffer;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "image map volume rect short-pitch");
    set_up();
    sent = new_noise(sizeof received);
    if (mode_is("volume"))
        release_mem(through_volume());
    else if (mode_is("rect"))
        release_mem(through_rect());
    else
        release_mem(through_image());
    tear_down();
    require_rows(received, PITCH, sent, PITCH, ROW_SIZE, HEIGHT * (mode_is("volume") ? DEPTH : 1));
    free(sent);
}
