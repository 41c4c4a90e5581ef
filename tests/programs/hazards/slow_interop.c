// case: each-frame | quirk=slow-interop | args=each-frame | finds=note:slow-interop
//   | says=for each of 8 acquires
// case: legal | quirk=slow-interop | args=legal | absent=slow-interop

/* Draws frames on a driver whose acquires are slow: with one for each frame, or one for all. */
#include "../dx9.h"

enum { FRAMES = 8 };

int main(int argc, char **argv) {
    read_mode(argc, argv, "each-frame legal");
    set_up_dx9();
    struct surface surface = new_surface(SURFACE_A8B8G8R8, 64, 32);
    cl_mem image = wrap_surface(&surface);
    for (int frame = 0; frame < FRAMES; frame++) {
        if (frame == 0 || mode_is("each-frame"))
            CHECK(acquire_surfaces(queue, 1, &image, 0, NULL, NULL));
        whiten(image, surface.width, surface.height);
        if (frame == FRAMES - 1 || mode_is("each-frame"))
            CHECK(release_surfaces(queue, 1, &image, 0, NULL, NULL));
    }
    CHECK(clFinish(queue));
    CHECK(clReleaseMemObject(image));
    tear_down();
    free(surface.pixels);
}
