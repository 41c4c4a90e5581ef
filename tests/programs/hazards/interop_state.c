// case: not-acquired | quirk= | args=not-acquired | finds=error:interop-state
// case: acquired-twice | quirk= | args=acquired-twice | finds=error:interop-state
// case: released-twice | quirk= | args=released-twice | finds=error:interop-state
// case: destroyed-acquired | quirk= | args=destroyed-acquired | finds=error:interop-state
// case: legal | quirk= | args=legal | absent=interop-state

/* A shared surface's acquire and release do not bracket its use. */
#include "../dx9.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "not-acquired acquired-twice released-twice destroyed-acquired legal");
    set_up_dx9();
    struct surface surface = new_surface(SURFACE_A8B8G8R8, 64, 32);
    cl_mem image = wrap_surface(&surface);

    if (mode_is("not-acquired"))
        whiten(image, &surface);
    CHECK(acquire_surfaces(queue, 1, &image, 0, NULL, NULL));
    if (mode_is("acquired-twice"))
        EXPECT(CL_DX9_MEDIA_SURFACE_ALREADY_ACQUIRED_KHR,
               acquire_surfaces(queue, 1, &image, 0, NULL, NULL));
    whiten(image, &surface);
    if (!mode_is("destroyed-acquired"))
        CHECK(release_surfaces(queue, 1, &image, 0, NULL, NULL));
    if (mode_is("released-twice"))
        EXPECT(CL_DX9_MEDIA_SURFACE_NOT_ACQUIRED_KHR,
               release_surfaces(queue, 1, &image, 0, NULL, NULL));

    CHECK(clFinish(queue));
    CHECK(clReleaseMemObject(image));
    tear_down();
    free(surface.pixels);
}
