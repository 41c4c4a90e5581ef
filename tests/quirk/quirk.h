/* What the files of the quirk driver share. README.md describes the driver and its bugs. */
#ifndef QUIRK_H
#define QUIRK_H

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "surface.h"

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#pragma GCC visibility push(hidden)
#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* icd.c: the real driver's functions. All work goes through this copy, because a tracer may
 * patch the live table again and must not see the driver's own calls. */
extern cl_icd_dispatch real;

/* Each puts one file's functions into the live table. */
void keep_events(cl_icd_dispatch *live);
void patch_contexts(cl_icd_dispatch *live);
void patch_devices(cl_icd_dispatch *live);
void patch_D3D10(cl_icd_dispatch *live);
void patch_D3D11(cl_icd_dispatch *live);
void patch_dx9(cl_icd_dispatch *live);
void patch_events(cl_icd_dispatch *live);
void patch_external_memory(cl_icd_dispatch *live);
void patch_gl(cl_icd_dispatch *live);
void patch_images(cl_icd_dispatch *live, bool is_opencl_3);
void patch_kernels(cl_icd_dispatch *live);
void patch_maps(cl_icd_dispatch *live);
void patch_mipmaps(cl_icd_dispatch *live);
void patch_refusals(cl_icd_dispatch *live);
void patch_shared(cl_icd_dispatch *live);
void patch_transfers(cl_icd_dispatch *live);
void patch_unforgiving(cl_icd_dispatch *live);
void patch_hangs(cl_icd_dispatch *live);
void hang(void);

/* bugs.c */
enum bug {
    CROSS_THREAD_CRASH,
    STALE_ADDRESS,
    SLOW_INTEROP,
    ACQUIRE_HANGS,
    ACQUIRE_FAILS,
    THREAD_CRASH,
    GL_NO_DEVICE,
    GL_WRONG_DEVICE,
    D3D_NO_DEVICE,
    D3D_WRONG_DEVICE,
    NO_SHARING,
    REFUSE_RESOURCES,
    DX9_UNADVERTISED,
    DX9_ADAPTER_CRASH,
    PITCH_CREATE,
    PITCH_SLICES,
    PITCH_WRITE,
    PITCH_READ,
    PITCH_MAP,
    PITCH_RECT_WRITE,
    PITCH_RECT_READ,
    DEFERRED_WRITE,
    EARLY_WAIT,
    LATE_STATUS,
    KERNEL_FAILS,
    ARRAY_COPY_FAILS,
    NOTIFY_MESSAGE,
    ZOMBIE_MEMORY,
    DIRTY_MEMORY,
    TIGHT_MEMORY,
    EARLY_FREE,
    NEEDS_FLUSH,
    LATE_KERNELS,
    NOT_THREAD_SAFE,
    EXIT_TEARDOWN,
    UNLOAD_CRASH,
    CONSTRUCTOR_HANGS,
    CONSTRUCTOR_CRASHES,
    CONSTRUCTOR_EXITS,
    LOAD_HANGS,
    DEVICES_HANG,
    CONTEXT_HANGS,
    RELEASE_HANGS,
    REFUSE_OFFSET,
    LITTLE_MEMORY,
    ONE_SHOT_HANDLER,
    REVERSED_KERNELS,
    MIPMAPS,
    MORE_EXTENSIONS,
    USM,
    USM_MIGRATES,
    BUG_COUNT,
};
void read_bugs(void);
bool has_bug(enum bug bug);
size_t padded_width(size_t pixels);
bool pads_format(cl_image_format format);
void crash(void);

/* Each system's own. The platform's dispatch table is writable; a null library is the default. */
cl_platform_id open_real_driver(const char *library);
void *gl_function(const char *name);
void stay_loaded(void);
/* The bytes are never freed, and the next one after them faults. */
void *allocate_before_guard_page(size_t size);

/* linux/signals.c */
void add_one_shot_handler(void);

/* linux/usm.c */
void patch_usm(cl_icd_dispatch *live);
void *usm_extension_function(const char *name);

/* threads.c */
void run_once(void (*function)(void));
void start_thread(void *(*function)(void *), void *argument);
unsigned long thread_id(void);
void sleep_ms(unsigned milliseconds);
void lock(void);
void unlock(void);

/* support.c */
_Noreturn void die(const char *problem, const char *subject);
void *allocate(size_t size);
void *duplicate(const void *bytes, size_t size);
void *fail(cl_int error, cl_int *errcode_ret);
cl_int answer(const void *value, size_t size, size_t room, void *out, size_t *size_ret);
cl_int event_status(cl_event event);
cl_context queue_context(cl_command_queue queue);
void advance(cl_event *last, cl_event next);

/* A thread-safe map from addresses to the driver's own records. */
struct table {
    struct entry *first;
};
void table_put(struct table *table, const void *key, void *value);
void *table_get(struct table *table, const void *key);
void *table_take(struct table *table, const void *key);

/* hold.c: keeps back what is enqueued next, until the program waits or some time has passed. */
enum outcome { THEN_RUN, THEN_FAIL, THEN_CRASH, FOREVER };
void hold_queue(cl_command_queue queue, enum outcome outcome);
void end_holds(void);

/* events.c: set once a blocking call could wait for something that only the program can do. */
extern atomic_bool blocking_may_deadlock;
void hand_over_event(cl_event event, cl_command_type type, cl_event *event_ret);

/* contexts.c */
bool context_has_property(cl_context context, cl_context_properties name);
void notify_context(cl_context context, const char *message);

/* devices.c */
cl_device_type real_device_type(cl_device_type type);

/* images.c */
size_t padded_image_pitch(cl_mem image, size_t width, size_t *pixel_size);

/* shared.c: a plain memory object that mirrors a graphics object, by copies. */
struct shared;
struct graphics_api {
    cl_command_type acquire_command, release_command;
    cl_int not_shared, already_acquired, not_acquired;
    /* Each enqueues a copy that waits for *last, and makes that copy the new *last. */
    cl_int (*copy_in)(cl_command_queue queue, const struct shared *object, cl_event *last);
    cl_int (*copy_out)(cl_command_queue queue, const struct shared *object, cl_event *last);
    /* Takes or drops a reference to the graphics object; null if it has no count. */
    void (*count)(const struct shared *object, bool takes);
};
struct shared {
    const struct graphics_api *api;
    cl_mem mem;
    cl_mem_flags flags;
    cl_mem_object_type image_type; /* 0 for a buffer. */
    size_t region[3];
    unsigned long creator;
    atomic_int references;
    bool acquired;
    struct {
        cl_dx9_media_adapter_type_khr adapter_type;
        struct surface_info info;
        cl_uint plane;
        unsigned char *pixels;
        size_t pitch;
    } dx9;
    struct {
        cl_GLuint name;
        cl_GLenum target, format, type; /* The target is 0 for a buffer. */
        cl_GLint level;
        size_t size;
    } gl;
    struct {
        void *resource;
        unsigned index;
        size_t size;
        bool (*move)(const struct shared *object, bool writes, void *bytes);
    } d3d;
};
cl_mem share(cl_context context, const struct shared *object, const cl_image_format *format,
             cl_int *errcode_ret);
cl_int upload(cl_command_queue queue, const struct shared *object, void *bytes, size_t size,
              cl_event *last);
struct shared *find_shared(cl_mem mem, const struct graphics_api *api);
cl_int set_acquired(const struct graphics_api *api, bool acquire, cl_command_queue queue,
                    cl_uint count, const cl_mem *mems, cl_uint wait_count, const cl_event *waits,
                    cl_event *event);

/* dx9.c, gl.c and more.c: an extension function by name, or null. */
void *more_extension_function(const char *name);
void *dx9_extension_function(const char *name);
void *gl_extension_function(const char *name);

/* surfaces.c. The first fills in the object's size; false if the surface has no such plane. */
bool describe_plane(struct shared *object, cl_image_format *format);
void count_surface(const struct shared *object, bool takes);
cl_int copy_from_surface(cl_command_queue queue, const struct shared *object, cl_event *last);
cl_int copy_to_surface(cl_command_queue queue, const struct shared *object, cl_event *last);

/* windows/copies.c */
cl_int copy_from_direct3d(cl_command_queue queue, const struct shared *object, cl_event *last);
cl_int copy_to_direct3d(cl_command_queue queue, const struct shared *object, cl_event *last);

/* gl_copy.c */
extern const struct graphics_api gl_api;
bool describe_gl_buffer(struct shared *object);
bool describe_gl_texture(struct shared *object, cl_image_format *format);
void deliver_to_gl(void);

#ifndef _WIN32
#pragma GCC visibility pop
#endif

#endif
