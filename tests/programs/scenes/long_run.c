/* Makes a mistake early, works for a long time on two threads while a third waits, and then ends as
 * its argument says. Scalar arguments count up, so a test can tell that no call is lost. */
#include "../common.h"

enum { ROUNDS = 200, CALLS = 1000 };

static void *work(void *kernel) {
    cl_command_queue own = new_queue(0);
    for (cl_int value = 0; value < ROUNDS * CALLS; value++) {
        CHECK(clSetKernelArg(kernel, 1, sizeof value, &value));
        if (value % CALLS == 0) {
            cl_mem buffer = new_buffer(1);
            set_mem_arg(kernel, 0, buffer);
            launch(own, kernel, NULL);
            CHECK(clReleaseMemObject(buffer));
            CHECK(clFinish(own));
        }
    }
    CHECK(clReleaseCommandQueue(own));
    return NULL;
}

static void *wait_for(void *gate) {
    CHECK(clWaitForEvents(1, &(cl_event){gate}));
    return NULL;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "crashes hangs ends");
    set_up();
    cl_mem early = new_buffer(1), old = new_buffer(2);
    CHECK(clReleaseMemObject(early));
    clReleaseMemObject(early);

    const char *source = "kernel void add(global int *v, int by) { v[get_global_id(0)] += by; }";
    cl_kernel first = build_kernel("add", source), second = build_kernel("add", source);
    cl_event gate = new_gate();
    pthread_t waiter = start_thread(wait_for, gate), worker = start_thread(work, second);
    work(first);
    pthread_join(worker, NULL);
    if (!mode_is("hangs"))
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    pthread_join(waiter, NULL);

    if (mode_is("crashes")) {
        CHECK(clReleaseMemObject(old));
        set_mem_arg(first, 0, old);
        clSetKernelArg(first, 1, sizeof(cl_int), (void *)0x5000);
    }
}
