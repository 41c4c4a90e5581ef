// case: refused | quirk=stale-address | plain=1 | finds=error:address-reuse
//   | says=cause: likely the driver
// case: sound-driver | quirk= | finds=note:address-reuse

/* An NV12 surface is used and destroyed, and a new one lands on the same address. */
#include "../dx9.h"

int main(void) {
    set_up_dx9();
    struct surface surface;
    for (int life = 0; life < 2; life++) {
        surface = new_surface(SURFACE_NV12, 320, 180);
        cl_mem image = wrap_surface(&surface);
        draw_frame(image, &surface);
        CHECK(clReleaseMemObject(image));
        free(surface.pixels);
    }
    tear_down();
}
