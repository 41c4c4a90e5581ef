/* A correct program with several threads, for the sanitizers and valgrind to find nothing in. */
#include "steps.h"

enum { THREADS = 3, ROUNDS = 40 };

static void *work(void *unused) {
    do_all_steps(ROUNDS);
    return unused;
}

int main(void) {
    find_device();
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++)
        threads[index] = start_thread(work, NULL);
    work(NULL);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    puts("done");
}
