/* Threads and time. MinGW has these POSIX functions too. */
#include "quirk.h"

#include <pthread.h>
#include <time.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void run_once(void (*function)(void)) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, function);
}

void start_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) != 0)
        die("a system call failed", "pthread_create");
    pthread_detach(thread);
}

/* Counted, because a new thread may get the pthread_t of one that has ended. */
unsigned long thread_id(void) {
    static atomic_ulong threads;
    static _Thread_local unsigned long id;
    if (!id)
        id = ++threads;
    return id;
}

void sleep_ms(unsigned milliseconds) {
    struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    nanosleep(&time, NULL);
}

void lock(void) {
    pthread_mutex_lock(&mutex);
}

void unlock(void) {
    pthread_mutex_unlock(&mutex);
}
