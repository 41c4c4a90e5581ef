/* A callback leaks, races with another thread and reads memory that nobody has written. Hiding cltap
 * from the sanitizers and valgrind must not hide that. */
#include "../common.h"

static volatile int unguarded;
static atomic_bool has_written;

static void *write_unguarded(void *unused) {
    unguarded = 1;
    atomic_store_explicit(&has_written, true, memory_order_relaxed);
    return unused;
}

static void CL_CALLBACK make_mistakes(cl_event event, cl_int status, void *unused) {
    (void)event, (void)status, (void)unused;
    char *volatile lost = malloc(12345);
    if (*lost == 'x')
        puts("by chance");
    lost = NULL;
    unguarded = 2;
}

/* On a thread that ends, so that no stack keeps the lost pointer. */
static void *call_back(void *unused) {
    while (!atomic_load_explicit(&has_written, memory_order_relaxed))
        sched_yield();
    cl_event event = new_gate();
    CHECK(clSetUserEventStatus(event, CL_COMPLETE));
    CHECK(clSetEventCallback(event, CL_COMPLETE, make_mistakes, NULL));
    CHECK(clReleaseEvent(event));
    return unused;
}

int main(void) {
    set_up();
    pthread_t writer = start_thread(write_unguarded, NULL);
    run_on_thread(call_back, NULL);
    pthread_join(writer, NULL);
    tear_down();
}
