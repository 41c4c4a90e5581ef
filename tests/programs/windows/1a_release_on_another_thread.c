// libs: -ld3d9
// case: crashes | quirk=cross-thread-crash | plain=crash
//   | finds=error:cross-thread-release,error:crash-in-call
//   | says=a shared DX9 surface, was created on thread 1 and released on thread 2
// case: owner-thread-release | quirk=cross-thread-crash | plain=any
//   | options=--fix owner-thread-release | traced=0 | finds=note:cross-thread-release

/* A video renderer wraps a surface on one thread and releases it on another, which is legal. */
#include "surfaces.h"

int main(void) {
    set_up_d3d9ex();
    IDirect3DSurface9 *surface = new_plain_surface(320, 180, NV12, D3DPOOL_DEFAULT);
    cl_mem image = wrap_plane(surface, 0, CL_MEM_READ_WRITE);
    draw_frame(image, surface);
    run_on_thread(release_mem, image);
    tear_down();
    REQUIRE_REFERENCES(surface, 1);
}
