/* Numbered calls from many threads, for tests/e2e/stress. Each is a clSetKernelArg whose value is
 * the thread's index above its count of such calls, so a test can tell that each is there once.
 *
 *     busy THREADS CALLS     all at once, with transfers and launches in between
 *     brief THREADS CALLS    eight at a time
 *     endless THREADS CALLS  a thread that has made its calls waits to be killed
 *     untidy ROUNDS CALLS    closes every descriptor, again and again, and reuses their numbers
 *
 * In `endless` the file "progress" has the process's id, then each thread's returned calls. */
#include "../common.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_AT_ONCE = 256, DESCRIPTORS = 300 };

static cl_program program;
static cl_ulong calls;
static _Atomic cl_ulong *progress;
static pthread_barrier_t together;

/* Makes and releases objects, so that threads get each other's addresses. */
static void work(cl_command_queue own, cl_kernel increment) {
    cl_int values[N];
    cl_mem buffer = new_buffer(1);
    cl_event done;
    set_mem_arg(increment, 0, buffer);
    launch(own, increment, &done);
    CHECK(clEnqueueReadBuffer(own, buffer, CL_TRUE, 0, BYTES, values, 1, &done, NULL));
    require_all(values, 2);
    CHECK(clReleaseEvent(done));
    CHECK(clReleaseMemObject(buffer));
}

static void count_with(cl_kernel kernel, cl_ulong index) {
    cl_kernel increment = NULL;
    cl_command_queue own = NULL;
    if (mode_is("busy")) {
        own = new_queue(0), increment = CREATE(clCreateKernel, program, "increment");
        pthread_barrier_wait(&together);
    }
    for (cl_ulong made = 0; made < calls; made++) {
        CHECK(clSetKernelArg(kernel, 1, sizeof made, &(cl_ulong){index << 32 | made}));
        if (progress)
            progress[1 + index] = made + 1;
        if (own && made % 500 == 0)
            work(own, increment);
    }
    if (own) {
        CHECK(clReleaseKernel(increment));
        CHECK(clReleaseCommandQueue(own));
    }
}

static void *count(void *index) {
    cl_kernel kernel = CREATE(clCreateKernel, program, "take");
    count_with(kernel, (uintptr_t)index);
    CHECK(clReleaseKernel(kernel));
    return NULL;
}

static void run_threads(uintptr_t threads, uintptr_t at_once) {
    pthread_t running[MAX_AT_ONCE];
    REQUIRE(at_once <= MAX_AT_ONCE && threads % at_once == 0, "bad number of threads");
    pthread_barrier_init(&together, NULL, at_once);
    for (uintptr_t first = 0; first < threads; first += at_once) {
        for (uintptr_t at = 0; at < at_once; at++)
            running[at] = start_thread(count, (void *)(first + at));
        for (uintptr_t at = 0; at < at_once; at++)
            pthread_join(running[at], NULL);
    }
}

/* Its own file must keep its descriptors, its lock and its size. Gives the kernel that it made. */
static cl_kernel take_every_descriptor(uintptr_t round, const char *path) {
    for (int file = 3; file < 1024; file++)
        close(file);
    int own = open(path, O_RDWR | O_CREAT, 0600);
    REQUIRE(own >= 0 && flock(own, LOCK_EX) == 0, "cannot lock %s", path);
    for (int file = 3; file < DESCRIPTORS; file++)
        dup2(own, file);
    cl_kernel kernel = CREATE(clCreateKernel, program, "take");
    count_with(kernel, round);
    sleep_ms(120);
    struct stat status;
    for (int file = 3; file < DESCRIPTORS; file++)
        REQUIRE(fstat(file, &status) == 0 && status.st_size == 0, "descriptor %d is harmed", file);
    REQUIRE(flock(open(path, O_RDONLY), LOCK_SH | LOCK_NB) != 0, "the lock is gone");
    return kernel;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "busy brief endless untidy");
    REQUIRE(argc == 4, "expected two numbers");
    uintptr_t threads = strtoul(argv[2], NULL, 10);
    calls = strtoul(argv[3], NULL, 10);
    if (mode_is("endless")) {
        progress = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, open("progress", O_RDWR), 0);
        REQUIRE(progress != MAP_FAILED, "no file for the progress");
        progress[0] = getpid();
    }
    set_up();
    const char *source = "kernel void take(int unused, ulong value) {}\n"
                         "kernel void increment(global int *data) { data[get_global_id(0)]++; }";
    program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));

    if (mode_is("untidy")) {
        char path[4096];
        snprintf(path, sizeof path, "%s/own", getcwd((char[4000]){0}, 4000));
        REQUIRE(chdir("/") == 0, "no root");
        /* They all stay alive, or one might get another's address, which is a note. */
        cl_kernel kernels[threads];
        for (uintptr_t round = 0; round < threads; round++)
            kernels[round] = take_every_descriptor(round, path);
        for (uintptr_t round = 0; round < threads; round++)
            CHECK(clReleaseKernel(kernels[round]));
    } else {
        run_threads(threads, mode_is("brief") ? 8 : threads);
    }
    while (progress)
        pause();
    CHECK(clReleaseProgram(program));
    tear_down();

    char line[256];
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        if (strncmp(line, "Rss", 3) == 0)
            fputs(line, stdout);
    puts("done");
}
