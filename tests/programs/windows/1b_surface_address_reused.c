// libs: -ld3d9
// case: refused | quirk=stale-address | plain=1 | finds=error:address-reuse
//   | says=the surface is 320x180 NV12, D3DPOOL_DEFAULT, on a D3D9Ex device
//   | says=the program's releases balanced
// case: forbidden-pool | quirk=stale-address | args=system-memory | plain=any | traced=1
//   | finds=warning:call-failed | says=cause: the program; the specification has a driver refuse
//   | says=gave -1022 | dumps=the extension allows no such resource
// case: fixed | quirk=stale-address | options=--fix interop-copy | plain=any | traced=0
// case: fixed-no-sharing | options=--fix interop-copy | plain=1 | traced=0

/* An NV12 surface is used and destroyed, and a new one lands on the same address. With an
 * argument the new ones are in system memory, which is reason enough to refuse them. */
#include "surfaces.h"

enum { MOST_LIVES = 200 };

int main(int argc, char **argv) {
    (void)argv;
    set_up_d3d9ex();
    IDirect3DSurface9 *addresses[MOST_LIVES];
    bool is_reused = false;
    for (int life = 0; !is_reused; life++) {
        REQUIRE(life < MOST_LIVES, "Direct3D never used an address twice");
        D3DPOOL pool = life > 0 && argc > 1 ? D3DPOOL_SYSTEMMEM : D3DPOOL_DEFAULT;
        IDirect3DSurface9 *surface = new_plain_surface(320, 180, NV12, pool);
        addresses[life] = surface;
        for (int earlier = 0; earlier < life; earlier++)
            is_reused |= addresses[earlier] == surface;
        cl_mem image = wrap_plane(surface, 0, CL_MEM_READ_WRITE);
        draw_frame(image, surface);
        CHECK(clReleaseMemObject(image));
        REQUIRE(COM(surface, Release) == 0, "the surface is still held");
    }
    tear_down();
}
