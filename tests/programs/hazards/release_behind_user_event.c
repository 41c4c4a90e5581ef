// case: unset | args=unset | finds=note:release-behind-user-event
//   | says=mem#1 is released while a command awaits user event#1, which is unset
// case: legal | args=legal | absent=release-behind-user-event

/* A buffer is released while a write to it awaits a user event. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "unset legal");
    set_up();
    static cl_int values[N];
    cl_mem buffer = new_buffer(0);
    cl_event gate = new_gate();
    write_behind(gate, buffer, values, NULL);

    if (mode_is("unset"))
        CHECK(clReleaseMemObject(buffer));
    open_gate(gate);
    if (mode_is("legal"))
        CHECK(clReleaseMemObject(buffer));
    tear_down();
}
