// case: deferred | quirk=deferred-write | args=non-blocking | plain=1
//   | finds=error:host-memory-changed
// case: hidden | quirk= | args=non-blocking | finds=error:host-memory-changed
//   | says=while the write was pending (3 times) | says=clEnqueueWriteImage of mem#1
// case: blocking | quirk=deferred-write | args=blocking | absent=host-memory-changed
// case: snapshot-writes | quirk=deferred-write | args=non-blocking | plain=1 | traced=0
//   | options=--fix snapshot-writes | finds=error:host-memory-changed
//   | says=snapshot-writes kept this from the driver

/* A loop refills the source of an image write. A driver that copies at once hides the bug. */
#include "../image.h"

enum { WIDTH = 64, HEIGHT = 32, FRAMES = 4 };

int main(int argc, char **argv) {
    read_mode(argc, argv, "non-blocking blocking");
    set_up();
    static unsigned char pixels[WIDTH * HEIGHT * 4];
    const size_t region[3] = {WIDTH, HEIGHT, 1};
    cl_mem images[FRAMES];

    for (int frame = 0; frame < FRAMES; frame++) {
        images[frame] = new_image(CL_MEM_READ_ONLY, rgba8, WIDTH, HEIGHT, NULL);
        memset(pixels, frame + 1, sizeof pixels);
        CHECK(clEnqueueWriteImage(queue, images[frame], mode_is("blocking"), zero_origin, region,
                                  0, 0, pixels, 0, NULL, NULL));
    }
    CHECK(clFinish(queue));

    for (int frame = 0; frame < FRAMES; frame++) {
        CHECK(clEnqueueReadImage(queue, images[frame], CL_TRUE, zero_origin, region, 0, 0, pixels,
                                 0, NULL, NULL));
        REQUIRE(pixels[0] == frame + 1, "image %d holds frame %d", frame, pixels[0] - 1);
        CHECK(clReleaseMemObject(images[frame]));
    }
    tear_down();
}
