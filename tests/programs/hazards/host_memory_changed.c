// case: changed | args=changed | plain=1 | finds=error:host-memory-changed
// case: legal | args=legal | absent=host-memory-changed

/* The source of a pending buffer write is refilled. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "changed legal");
    set_up();
    cl_int values[N];
    set_all(values, 1);
    cl_mem buffer = new_buffer(0);
    cl_event gate = new_gate();
    write_behind(gate, buffer, values, NULL);

    if (mode_is("changed"))
        set_all(values, 2);
    open_gate(gate);
    CHECK(clFinish(queue));
    set_all(values, 2);

    require_buffer(buffer, 1);
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
