// case: legal | absent=crash-in-call,crash-outside-call

/* Faults on purpose and recovers, as a virtual machine does, with a command pending. */
#include "../common.h"

#include <setjmp.h>
#include <signal.h>

static sigjmp_buf recovery;

static void recover(int signal) {
    siglongjmp(recovery, signal);
}

static bool survives_fault(void) {
    volatile int *volatile nowhere = NULL;
    if (sigsetjmp(recovery, 1))
        return true;
    *nowhere = 1;
    return false;
}

int main(void) {
    set_up();
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover}, NULL);
    static cl_int values[N];
    cl_mem buffer = new_buffer(1);
    cl_event gate = new_gate();
    write_behind(gate, buffer, values, NULL);
    REQUIRE(survives_fault(), "the handler did not run");
    open_gate(gate);

    require_buffer(buffer, 0);
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
