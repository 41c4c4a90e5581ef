// case: still-running | quirk=early-wait | args=long | finds=error:wait-returned-early
//   | says=clEnqueueNativeKernel on queue#1 was still CL_
// case: status-lags | quirk=late-status | args=short
//   | absent=wait-returned-early,unordered-access,exit-with-work-pending

/* Waits for work that no user event holds back, and then relies on the wait. A long piece of work
 * goes on until the wait has returned. */
#include "../common.h"

static atomic_bool returned;

static void CL_CALLBACK work(void *unused) {
    (void)unused;
    await_flag(&returned);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "long short");
    set_up();
    cl_event event;
    if (mode_is("long")) {
        CHECK(clEnqueueNativeKernel(queue, work, NULL, 0, 0, NULL, NULL, 0, NULL, &event));
        CHECK(clFinish(queue));
        returned = true;
        poll_event(event);
        return 0;
    }
    cl_mem buffer = new_buffer(0);
    cl_command_queue other = new_queue(0);
    for (cl_int i = 0; i < 10; i++) {
        CHECK(clEnqueueFillBuffer(other, buffer, &i, sizeof i, 0, BYTES, 0, NULL, &event));
        CHECK(i % 2 ? clFinish(other) : clWaitForEvents(1, &event));
        require_buffer(buffer, i);
        CHECK(clReleaseEvent(event));
    }
}
