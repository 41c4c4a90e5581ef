// case: not-acquired | quirk= | args=not-acquired | finds=error:interop-state
//   | says=mem#1, a shared DX9 surface, is used without being acquired
// case: acquired-twice | quirk= | args=acquired-twice | finds=error:interop-state
//   | says=is acquired while it is acquired
//   | says=clEnqueueAcquireDX9MediaSurfacesKHR acquired mem#1
// case: released-twice | quirk= | args=released-twice | finds=error:interop-state
//   | says=is released without being acquired
// case: destroyed-acquired | quirk= | args=destroyed-acquired | finds=error:interop-state
//   | says=is destroyed while it is acquired
// case: legal | quirk= | args=legal | absent=interop-state
// case: wrapped-twice | quirk= | args=wrapped-twice | finds=note:interop-state
//   | says=mem#1, a shared DX9 surface, is wrapped a second time

/* A shared surface's acquire and release do not bracket its use. */
#include "../dx9.h"

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "not-acquired acquired-twice released-twice destroyed-acquired wrapped-twice legal");
    set_up_dx9();
    struct surface surface = new_surface(SURFACE_A8B8G8R8, 64, 32);
    cl_mem image = wrap_surface(&surface);

    if (mode_is("wrapped-twice"))
        release_mem(wrap_surface(&surface));
    if (mode_is("not-acquired"))
        whiten(image, surface.width, surface.height);
    CHECK(acquire_surfaces(queue, 1, &image, 0, NULL, NULL));
    if (mode_is("acquired-twice"))
        EXPECT(CL_DX9_MEDIA_SURFACE_ALREADY_ACQUIRED_KHR,
               acquire_surfaces(queue, 1, &image, 0, NULL, NULL));
    whiten(image, surface.width, surface.height);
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
