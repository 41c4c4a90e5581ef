// case: verified | quirk=array-copy-fails | args=reads | options=--verify
// case: pitch-safe | quirk=array-copy-fails | args=reads | options=--fix pitch-safe-copy
// case: own-copy | quirk=array-copy-fails | args=copies | plain=1 | finds=error:command-failed

/* Some drivers fail a copy from a 1D image array to a buffer, and all that is queued behind it. A
 * program that makes no such copy must not suffer from one of cltap's. */
#include "../image.h"

enum { WIDTH = 300, LAYERS = 8, SIZE = WIDTH * LAYERS * 4 };

int main(int argc, char **argv) {
    read_mode(argc, argv, "reads copies");
    set_up();
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE1D_ARRAY, WIDTH, .image_array_size = LAYERS};
    cl_mem image = CREATE(clCreateImage, context, 0, &rgba8, &desc, NULL);
    cl_mem buffer = CREATE(clCreateBuffer, context, 0, SIZE, NULL);
    const size_t region[3] = {WIDTH, LAYERS, 1};
    unsigned char *pixels = new_noise(SIZE), *back = allocate(SIZE);
    cl_event read;
    CHECK(clEnqueueWriteImage(queue, image, CL_FALSE, zero_origin, region, 0, 0, pixels, 0, NULL,
                              NULL));
    if (mode_is("copies"))
        CHECK(clEnqueueCopyImageToBuffer(queue, image, buffer, zero_origin, region, 0, 0, NULL,
                                         &(cl_event){NULL}));
    CHECK(clEnqueueReadImage(queue, image, CL_FALSE, zero_origin, region, 0, 0, back, 0, NULL,
                             &read));
    CHECK(clWaitForEvents(1, &read));
    REQUIRE(memcmp(back, pixels, SIZE) == 0, "the pixels came back wrong");
    CHECK(clReleaseEvent(read));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseMemObject(image));
    tear_down();
}
