/* A correct program with several threads, for the sanitizers and valgrind to find nothing in.
 * With an argument, many more threads make a call and are still there at the exit. */
#include "steps.h"

#include <semaphore.h>
#include <unistd.h>

enum { THREADS = 3, LASTING_THREADS = 70, ROUNDS = 40 };

static void *work(void *unused) {
    do_all_steps(ROUNDS);
    return unused;
}

static void *call_and_stay(void *has_called) {
    cl_device_type type;
    CHECK(clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL));
    sem_post(has_called);
    pause();
    return NULL;
}

int main(int argc, char **argv) {
    (void)argv;
    find_device();
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        threads[index] = start_thread(work, NULL);
    work(NULL);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    static sem_t has_called;
    sem_init(&has_called, 0, 0);
    for (int index = 0; argc > 1 && index < LASTING_THREADS; index++) {
        pthread_detach(start_thread(call_and_stay, &has_called));
        sem_wait(&has_called);
    }
    puts("done");
}
