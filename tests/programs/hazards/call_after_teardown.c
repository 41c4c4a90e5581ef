// case: late | args=late | finds=note:call-after-teardown
//   | says=called clReleaseMemObject after the driver's teardown had begun
// case: legal | args=legal | absent=call-after-teardown
// case: then-crash | args=then-crash | plain=crash
//   | finds=error:call-after-teardown,error:crash-outside-call | says=and then died of SIGABRT

/* Exit handlers run in reverse order, so one that is registered before the first OpenCL call,
 * as a C++ global's destructor is, runs after the driver's own. */
#include "../common.h"

static cl_mem buffer;

static void release_buffer(void) {
    clReleaseMemObject(buffer);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "late then-crash legal");
    if (mode_is("then-crash"))
        atexit(abort);
    if (!mode_is("legal"))
        atexit(release_buffer);
    set_up();
    buffer = new_buffer(0);
    if (mode_is("legal"))
        atexit(release_buffer);
}
