// case: growing | args=growing | finds=warning:leak
//   | says=2,500 events from one clEnqueueWriteBuffer call were never released
// case: few | args=few | finds=note:leak
//   | says=exited without releasing 3 objects
// case: legal | args=legal | absent=leak

/* A loop asks for each write's event, and does not release it. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "growing few legal");
    set_up();
    static cl_int values[N];
    cl_mem buffer = new_buffer(0);
    for (int frame = 0; frame < (mode_is("few") ? 3 : 2500); frame++) {
        cl_event write;
        write_behind(NULL, buffer, values, &write);
        if (mode_is("legal"))
            CHECK(clReleaseEvent(write));
    }
    CHECK(clFinish(queue));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
