/* What main.c needs besides OpenCL. Nothing here is specific to the test case. */
#ifndef SUPPORT_H
#define SUPPORT_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/cl.h>
#include <stdatomic.h>
#include <stdint.h>

extern cl_platform_id platform;
extern cl_device_id device;
/* Receives each errcode_ret. */
extern _Thread_local cl_int status;

/* Picks the device that argv names by index or by a part of its name; by default the one called
 * `preferred`, or the first. Then takes the steps, and gives the exit status. */
int run(int argc, char **argv, const char *preferred, void (*steps)(void));
/* Without this, a run that compares no data ends with status 2. */
void moves_no_data(void);
/* After this, a difference ends the program with status 2, and `why` is printed with it. */
void lacks_calls(const char *why);
void *extension(const char *name);
/* Whether the platform has the functions of this version of OpenCL. */
int has_version(int major, int minor);
void require_version(int major, int minor);
void require_cpu(void);

/* Each of these ends the program with status 1 if a result is not as expected. */
void check(const char *call, cl_int result, cl_int expected);
void check_pointer(const char *call, const void *result, int expected);
void poll_until_over(const char *call, cl_event event, cl_int expected);

/* Host memory: `slices` times `rows` runs of `width` bytes. */
struct area {
    unsigned char *start;
    size_t width, rows, slices, row_pitch, slice_pitch;
};
struct area bytes(unsigned char *start, size_t size);
struct area box(unsigned char *start, size_t width, size_t rows, size_t slices, size_t row_pitch,
                size_t slice_pitch);

/* Zeroed memory that starts this far past a multiple of 4096. */
unsigned char *host_memory(size_t size, size_t misalignment);
/* A file's bytes, with a terminator. */
void *load(const char *file);
void put(struct area area, const char *file);
/* Which bytes of a read may be unset: see `unset_buffer`. */
enum unset {
    NONE_UNSET,
    ANY_UNSET,
    SOME_UNSET,
    ANY_UNSET_ON_RECORDED_DEVICE,
    SOME_UNSET_ON_RECORDED_DEVICE
};
/* How a difference is shown. A vector counts as its components, and a pixel as its channels. */
enum element {
    AS_BYTES,
    AS_UCHAR,
    AS_USHORT,
    AS_UINT,
    AS_ULONG,
    AS_CHAR,
    AS_SHORT,
    AS_INT,
    AS_LONG,
    AS_HALF,
    AS_FLOAT,
    AS_DOUBLE
};
/* `pixel_size` is 0 for a buffer. */
void expect(const char *call, struct area area, const char *file, enum element element,
            size_t pixel_size, enum unset unset);
void require_pitch(size_t pitch, size_t recorded);

/* Kernels' outputs are read around their launches, without blocking, and compared later. Bytes that
 * have not changed since the object was last seen, here or in the recording, are not compared. An
 * output fails if all reads pass, and two more runs with different marks are wrong in the same way. */
struct reading {
    cl_event event;
    unsigned char *bytes;
    size_t size;
};
struct seen {
    int run;
    unsigned char *actual, *expected;
};
/* `region` is null for a buffer. */
void read_output(struct reading *reading, cl_command_queue queue, cl_mem mem, size_t size,
                 const size_t *region, cl_uint wait_count, const cl_event *waits);
void remember_output(struct reading *reading, struct seen *seen, const char *file);
/* `number` is that of the object which holds the bytes. `is_unset`: in the recording it held what
 * the new memory happened to, so a match shows nothing. */
void expect_output(const char *call, struct reading *reading, struct seen *seen, const char *file,
                   enum element element, size_t number, int is_unset);

/* Bytes that nothing has set come back as anything. If data differs, the steps are taken again with
 * these filling new memory with a mark, and bytes that still hold it are not compared.
 * `number` is the object's. */
void unset_buffer(cl_context context, cl_mem buffer, size_t number, size_t size);
void unset_image(cl_context context, cl_mem image, size_t number, size_t width, size_t height,
                 size_t depth, size_t size);
void unset_svm(cl_context context, void *start, size_t number, size_t size);

/* Data may hold pointers to shared allocations, which are made to point to this run's. */
void allocated(void *start, size_t size, uint64_t recorded);
void *relocated(void *data, size_t size);

/* Callbacks set the flag that is their user_data. `queue` may be null. */
void await_callback(atomic_bool *called, cl_command_queue queue);
/* A driver may keep an object for longer than the recorded one did, so this gives up soon. */
void await_destructor(atomic_bool *called);
void CL_CALLBACK on_context_notify(const char *text, const void *details, size_t size, void *flag);
void CL_CALLBACK on_context_destructor(cl_context context, void *flag);
void CL_CALLBACK on_mem_destructor(cl_mem mem, void *flag);
void CL_CALLBACK on_program_destructor(cl_program program, void *flag);
void CL_CALLBACK on_event_notify(cl_event event, cl_int state, void *flag);
void CL_CALLBACK on_svm_free(cl_command_queue queue, cl_uint count, void **pointers, void *flag);
void wait_and_release(cl_event event);

/* Each number is a thread that lasts. `on_thread` is `start_on_thread` and then `await_thread`. */
void on_thread(int number, void (*part)(void));
void start_on_thread(int number, void (*part)(void));
void await_thread(int number);

#endif
