// case: crashes | quirk=cross-thread-crash | args=other-thread | plain=crash
//   | finds=error:cross-thread-release,error:crash-in-call
//   | says=cause: the driver, if it breaks | says=cause: likely the driver
// case: sound-driver | quirk= | args=other-thread | finds=warning:cross-thread-release
// case: same-thread | quirk=cross-thread-crash | args=same-thread | absent=cross-thread-release
// case: owner-thread-release | quirk=cross-thread-crash | args=other-thread | plain=crash
//   | options=--fix owner-thread-release | traced=0 | finds=note:cross-thread-release

/* A video renderer wraps a surface on one thread and releases it on another, which is legal. */
#include "../dx9.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "other-thread same-thread");
    set_up_dx9();
    struct surface surface = new_surface(SURFACE_NV12, 320, 180);
    cl_mem image = wrap_surface(&surface);
    draw_frame(image, &surface);

    if (mode_is("other-thread"))
        run_on_thread(release_mem, image);
    else
        release_mem(image);
    tear_down();
    free(surface.pixels);
}
