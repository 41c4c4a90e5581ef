// case: pending | args=pending | finds=note:exit-with-work-pending
//   | says=began to exit with 1 command not known to be complete
// case: then-crash | args=then-crash | plain=crash
//   | finds=error:exit-with-work-pending,error:crash-outside-call
//   | says=not known to be complete, and then died of SIGSEGV
//   | says=SIGSEGV killed the process while it was exiting
// case: legal | args=legal | absent=exit-with-work-pending

/* The process exits while a write is pending. An exit handler stands for a driver that then
 * crashes. */
#include "../common.h"

static void crash(void) {
    volatile int *volatile nowhere = NULL;
    *nowhere = 1;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "pending then-crash legal");
    if (mode_is("then-crash"))
        atexit(crash);
    set_up();
    static cl_int values[N];
    cl_event gate = new_gate();
    write_behind(gate, new_buffer(0), values, NULL);
    CHECK(clFlush(queue));
    if (mode_is("legal")) {
        open_gate(gate);
        CHECK(clFinish(queue));
    }
}
