/* Everything that depends on the operating system. */
#include "quirk.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void *library_symbol(const char *library, const char *name) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_NODELETE);
    void *symbol = handle ? dlsym(handle, name) : NULL;
    if (!symbol)
        die("cannot load a library", dlerror());
    return symbol;
}

/* Uses whichever GL the program has loaded, so that the driver links none. */
void *gl_function(const char *name) {
    void *(*look_up)(const char *) = dlsym(RTLD_DEFAULT, "eglGetProcAddress");
    if (!look_up)
        look_up = dlsym(RTLD_DEFAULT, "glXGetProcAddressARB");
    void *function = look_up ? look_up(name) : NULL;
    if (!function)
        die("the program's GL lacks a function", name);
    return function;
}

void stay_loaded(void) {
    Dl_info self;
    if (!dladdr(&mutex, &self) || !dlopen(self.dli_fname, RTLD_NOW | RTLD_NODELETE))
        die("cannot keep a library loaded", "the quirk driver");
}

void make_writable(void *start, size_t size) {
    size_t offset = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    if (mprotect((char *)start - offset, size + offset, PROT_READ | PROT_WRITE) != 0)
        die("a system call failed", "mprotect");
}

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

/* The bytes are never freed, and the next one after them faults. */
void *allocate_before_guard_page(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), room = (size + page - 1) / page * page;
    char *start =
        mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + room, page, PROT_NONE) != 0)
        die("cannot map memory", "a guard page");
    return start + room - size;
}
