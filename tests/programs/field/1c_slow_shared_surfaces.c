// case: slow | quirk=slow-interop | plain=1 | finds=note:slow-interop
//   | says=for each of 40 acquires
// case: sound-driver | quirk=

/* The same kernel runs on a plain image and then on a shared surface. */
#include "../dx9.h"
#include "frame_rates.h"

int main(void) {
    set_up_dx9();
    struct surface surface = new_surface(SURFACE_A8B8G8R8, WIDTH, HEIGHT);
    compare_frame_rates(wrap_surface(&surface));
    REQUIRE(surface.pixels[0] == 255, "the surface stayed black");
    free(surface.pixels);
}
