// case: pending | quirk=exit-teardown,late-kernels | args=pending | options=--fix safe-exit
//   | plain=crash | traced=0
// case: released-queue | quirk=exit-teardown,late-kernels | args=released-queue
//   | options=--fix safe-exit | plain=crash | traced=0
// case: late-release | quirk=exit-teardown | args=late-release | options=--fix safe-exit
//   | plain=crash | traced=0
// case: gated | args=gated | options=--fix safe-exit --stall 1000
//   | says=safe-exit leaves a queue that waits for an unset user event
// case: deadline | quirk=acquire-hangs | args=stuck | options=--fix safe-exit --stall 0.2
//   | says=safe-exit gives up on commands | finds=error:acquire-never-completes

/* Exits with a command pending, or releases a buffer as a global's destructor would. */
#include "../dx9.h"

static cl_mem buffer;

static void release_buffer(void) {
    clReleaseMemObject(buffer);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "pending released-queue late-release gated stuck");
    if (mode_is("stuck")) {
        set_up_dx9();
        struct surface surface = new_surface(SURFACE_A8B8G8R8, 8, 8);
        CHECK(acquire_surfaces(queue, 1, &(cl_mem){wrap_surface(&surface)}, 0, NULL, NULL));
        return 0;
    }
    if (mode_is("late-release"))
        atexit(release_buffer);
    set_up();
    buffer = new_buffer(0);
    static cl_int values[N];
    if (mode_is("gated")) {
        write_behind(new_gate(), buffer, values, NULL);
    } else if (!mode_is("late-release")) {
        cl_kernel kernel = build_increment();
        set_mem_arg(kernel, 0, buffer);
        launch(queue, kernel, NULL);
    }
    if (mode_is("released-queue"))
        CHECK(clReleaseCommandQueue(queue));
}
