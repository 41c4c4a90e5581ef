/* Set-up and checks that the test programs share. Include it before any other header.
 *
 * A program exits 0 when all is well, 1 with a line that says what went wrong, or 2 on bad usage.
 * Its leading comment lines list its test cases; README.md gives their grammar. */
#ifndef COMMON_H
#define COMMON_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REQUIRE(condition, ...)                             \
    do {                                                    \
        if (!(condition)) {                                 \
            fprintf(stderr, "%s:%d: ", __FILE__, __LINE__); \
            fprintf(stderr, __VA_ARGS__);                   \
            fputc('\n', stderr);                            \
            exit(1);                                        \
        }                                                   \
    } while (0)

#define EXPECT(expected, call)                                        \
    do {                                                              \
        cl_int result_ = (call);                                      \
        REQUIRE(result_ == (expected), "%s gave %d", #call, result_); \
    } while (0)

#define CHECK(call) EXPECT(CL_SUCCESS, call)

/* Calls a function whose last parameter is errcode_ret, and gives its result. */
#define CREATE(function, ...) \
    created(function(__VA_ARGS__, &create_error), &create_error, #function)

#define REFUSED(expected, function, ...) \
    EXPECT(expected, (function(__VA_ARGS__, &create_error), create_error))

static _Thread_local cl_int create_error __attribute__((unused));

#ifdef _WIN32
/* The C runtime flushes only after ExitProcess has killed the other threads. Wine 8 sometimes ends the
 * process before that; docs/windows.md says when. */
__attribute__((constructor)) static void print_at_once(void) {
    setvbuf(stdout, NULL, _IONBF, 0);
    setvbuf(stderr, NULL, _IONBF, 0);
}
#endif

static inline void *created(void *object, const cl_int *error, const char *function) {
    REQUIRE(*error == CL_SUCCESS, "%s gave %d", function, *error);
    return object;
}

/* Modes */

static const char *mode;

/* Takes argv[1] as the mode, which must be one of the words in `known`. */
static inline void read_mode(int argc, char **argv, const char *known) {
    mode = argc > 1 ? argv[1] : "";
    for (const char *word = known; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (length == strlen(mode) && strncmp(word, mode, length) == 0)
            return;
        word += length;
    }
    fprintf(stderr, "usage: %s MODE, where MODE is one of: %s\n", argv[0], known);
    exit(2);
}

static inline bool mode_is(const char *name) {
    return strcmp(mode, name) == 0;
}

/* The first device, with a context and an in-order queue */

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static inline void find_device(void) {
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
}

/* For programs that also run on other machines: the first device of any platform. */
static inline void find_and_name_device(void) {
    cl_platform_id platforms[16];
    cl_uint count;
    CHECK(clGetPlatformIDs(16, platforms, &count));
    for (cl_uint i = 0; i < count && i < 16 && !device; i++)
        if (clGetDeviceIDs(platform = platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL))
            device = NULL;
    REQUIRE(device, "no platform has a device");
    char name[1024];
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    printf("OpenCL: %s\n", name);
}

static inline cl_command_queue new_queue(cl_command_queue_properties properties) {
    return CREATE(clCreateCommandQueue, context, device, properties);
}

static inline void open_context(const cl_context_properties *properties) {
    context = CREATE(clCreateContext, properties, 1, &device, NULL, NULL);
    queue = new_queue(0);
}

static inline void set_up(void) {
    find_device();
    open_context(NULL);
}

static inline void tear_down(void) {
    CHECK(clFinish(queue));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
}

/* Buffers of N ints */

enum { N = 256, BYTES = N * sizeof(cl_int) };

static inline void set_all(cl_int *values, cl_int value) {
    for (int i = 0; i < N; i++)
        values[i] = value;
}

static inline void require_all(const cl_int *values, cl_int expected) {
    for (int i = 0; i < N; i++)
        REQUIRE(values[i] == expected, "element %d is %d, not %d", i, values[i], expected);
}

static inline cl_mem new_buffer(cl_int value) {
    cl_int values[N];
    set_all(values, value);
    return CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, BYTES, values);
}

static inline void require_buffer(cl_mem buffer, cl_int expected) {
    cl_int values[N];
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    require_all(values, expected);
}

/* Enqueues a non-blocking write of the whole buffer, behind `gate` unless that is null. */
static inline void write_behind(cl_event gate, cl_mem buffer, const cl_int *values,
                                cl_event *event) {
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, BYTES, values, gate ? 1 : 0,
                               gate ? &gate : NULL, event));
}

/* Kernels */

static inline cl_kernel build_kernel(const char *name, const char *source) {
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    cl_kernel kernel = CREATE(clCreateKernel, program, name);
    CHECK(clReleaseProgram(program));
    return kernel;
}

static inline void set_mem_arg(cl_kernel kernel, cl_uint index, cl_mem mem) {
    CHECK(clSetKernelArg(kernel, index, sizeof mem, &mem));
}

/* Adds 1 to each int of its only argument. */
static inline cl_kernel build_increment(void) {
    return build_kernel("increment",
                        "kernel void increment(global int *data) { data[get_global_id(0)]++; }");
}

static inline void launch(cl_command_queue on, cl_kernel kernel, cl_event *event) {
    CHECK(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &(size_t){N}, NULL, 0, NULL, event));
}

/* Events, threads and time */

static inline cl_event new_gate(void) {
    return CREATE(clCreateUserEvent, context);
}

static inline void open_gate(cl_event gate) {
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clReleaseEvent(gate));
}

static inline cl_int status_of(cl_event event) {
    cl_int status;
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

/* Also releases the event. */
static inline void require_command_type(cl_event event, cl_command_type expected) {
    cl_command_type type;
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    EXPECT((cl_int)expected, type);
    CHECK(clReleaseEvent(event));
}

static inline void sleep_ms(long milliseconds) {
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

/* Polls until the command ends, and gives its last status. */
static inline cl_int poll_event(cl_event event) {
    cl_int status;
    while ((status = status_of(event)) > CL_COMPLETE)
        sleep_ms(1);
    return status;
}

/* Waits for another thread without calling OpenCL. */
static inline void await_flag(atomic_bool *flag) {
    while (!*flag)
        sleep_ms(1);
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0, "cannot start a thread");
    return thread;
}

static inline void run_on_thread(void *(*function)(void *), void *argument) {
    pthread_join(start_thread(function, argument), NULL);
}

static inline void *release_mem(void *mem) {
    CHECK(clReleaseMemObject(mem));
    return NULL;
}

static inline void *allocate(size_t size) {
    void *bytes = calloc(1, size);
    REQUIRE(bytes, "out of memory");
    return bytes;
}

#endif
