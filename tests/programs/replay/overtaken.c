// case: runs | options=--capture

/* One thread makes, uses and releases events all through another's slow call that makes a program. */
#include "../common.h"

static atomic_bool is_linked;

static void *use_events(void *unused) {
    while (!is_linked) {
        open_gate(new_gate());
        sleep_ms(1);
    }
    return unused;
}

int main(void) {
    set_up();
    const char *source = "kernel void add(global int *a) { a[get_global_id(0)] += 7; }";
    cl_program part = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clCompileProgram(part, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    pthread_t other = start_thread(use_events, NULL);
    cl_program linked = CREATE(clLinkProgram, context, 0, NULL, NULL, 1, &part, NULL, NULL);
    is_linked = true;
    pthread_join(other, NULL);

    cl_kernel kernel = CREATE(clCreateKernel, linked, "add");
    cl_mem buffer = new_buffer(1);
    set_mem_arg(kernel, 0, buffer);
    launch(queue, kernel, NULL);
    require_buffer(buffer, 8);
    tear_down();
}
