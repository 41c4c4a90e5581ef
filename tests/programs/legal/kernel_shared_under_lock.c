// case: legal | absent=kernel-arg-race

/* Threads share one kernel, and hold a lock from setting its argument to launching it. */
#include "../common.h"

enum { THREADS = 3, LAUNCHES = 100 };

static cl_kernel kernel;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *unused) {
    cl_mem buffer = new_buffer(0);
    for (int i = 0; i < LAUNCHES; i++) {
        pthread_mutex_lock(&lock);
        set_mem_arg(kernel, 0, buffer);
        launch(queue, kernel, NULL);
        pthread_mutex_unlock(&lock);
        require_buffer(buffer, i + 1);
    }
    CHECK(clReleaseMemObject(buffer));
    return unused;
}

int main(void) {
    set_up();
    kernel = build_increment();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CHECK(clReleaseKernel(kernel));
    tear_down();
}
