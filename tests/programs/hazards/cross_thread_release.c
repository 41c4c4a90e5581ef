// case: other-thread | args=other-thread | finds=note:cross-thread-release
// case: legal | args=legal | absent=cross-thread-release

/* Another thread releases a plain buffer: for the last time, or with a reference left. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "other-thread legal");
    set_up();
    cl_mem buffer = new_buffer(0);
    if (mode_is("legal"))
        CHECK(clRetainMemObject(buffer));
    run_on_thread(release_mem, buffer);
    if (mode_is("legal"))
        CHECK(clReleaseMemObject(buffer));
    tear_down();
}
