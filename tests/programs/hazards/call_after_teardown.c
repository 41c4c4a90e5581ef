// case: late | args=late | finds=note:call-after-teardown
// case: legal | args=legal | absent=call-after-teardown

/* Exit handlers run in reverse order, so one that is registered before the first OpenCL call,
 * as a C++ global's destructor is, runs after the driver's own. */
#include "../common.h"

static cl_mem buffer;

static void release_buffer(void) {
    clReleaseMemObject(buffer);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "late legal");
    if (mode_is("late"))
        atexit(release_buffer);
    set_up();
    buffer = new_buffer(0);
    if (mode_is("legal"))
        atexit(release_buffer);
}
