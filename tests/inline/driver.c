/* A driver with no threads, locks or compiler, for the tests of what cltap does to a process.
 *
 * Commands and callbacks run inside the call that asks for them, and kernels do nothing. So it uses
 * next to no stack, is clean under every sanitizer, and may be left by an exception or forked at any
 * moment. As on a discrete card, the host cannot touch its device USM.
 *
 * A program that exports `on_driver_call` hears of each call, cltap's own too. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

__attribute__((weak)) void on_driver_call(const char *function);
#define ENTER() (on_driver_call ? on_driver_call(__func__) : (void)0)

enum { PIXEL_BYTES = 4 };

/* Objects */

typedef struct object {
    cl_icd_dispatch *table;
    atomic_uint references;
    atomic_int status;
    void *context, *queue;
    struct object *follower;
    cl_ulong flags;
    size_t size, width;
    void (*destructor)(struct object *, void *);
    void *destructor_data;
    char bytes[];
} object;

static cl_icd_dispatch table;
static cl_icd_dispatch *platform = &table, *device = &table;

static object *create(void *context, cl_ulong flags, size_t size, cl_int *error) {
    object *made = calloc(1, sizeof *made + size);
    *made = (object){&table, 1, .context = context, .flags = flags, .size = size};
    if (error)
        *error = CL_SUCCESS;
    return made;
}

static cl_int retain(object *any) {
    ENTER();
    any->references++;
    return CL_SUCCESS;
}

static cl_int release(object *any) {
    ENTER();
    if (--any->references == 0) {
        if (any->destructor)
            any->destructor(any, any->destructor_data);
        free(any);
    }
    return CL_SUCCESS;
}

/* Queries. No two kinds of object share a name, so one function answers for all. */

static cl_int answer(const void *value, size_t size, size_t room, void *out, size_t *size_out) {
    if (out && room < size)
        return CL_INVALID_VALUE;
    if (out)
        memcpy(out, value, size);
    if (size_out)
        *size_out = size;
    return CL_SUCCESS;
}

#define TEXT(text) answer(text, sizeof text, room, out, size_out)
#define VALUE(type, ...) answer(&(type){__VA_ARGS__}, sizeof(type), room, out, size_out)

static cl_int get_info(object *any, cl_uint name, size_t room, void *out, size_t *size_out) {
    ENTER();
    switch (name) {
    case CL_PLATFORM_NAME:
    case CL_PLATFORM_VENDOR:
    case CL_PLATFORM_ICD_SUFFIX_KHR:
    case CL_DEVICE_NAME:
    case CL_DEVICE_VENDOR:
    case CL_DRIVER_VERSION:
        return TEXT("inline");
    case CL_PLATFORM_VERSION:
    case CL_DEVICE_VERSION:
        return TEXT("OpenCL 1.2 inline");
    case CL_PLATFORM_EXTENSIONS:
    case CL_DEVICE_EXTENSIONS:
        return TEXT("cl_khr_icd cl_intel_unified_shared_memory");
    case CL_DEVICE_TYPE:
        return VALUE(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_PLATFORM:
        return VALUE(void *, &platform);
    case CL_CONTEXT_DEVICES:
    case CL_QUEUE_DEVICE:
    case CL_PROGRAM_DEVICES:
        return VALUE(void *, &device);
    case CL_QUEUE_CONTEXT:
    case CL_MEM_CONTEXT:
    case CL_PROGRAM_CONTEXT:
    case CL_KERNEL_CONTEXT:
    case CL_EVENT_CONTEXT:
        return VALUE(void *, any->context);
    case CL_EVENT_COMMAND_QUEUE:
        return VALUE(void *, any->queue);
    case CL_QUEUE_REFERENCE_COUNT:
    case CL_MEM_REFERENCE_COUNT:
    case CL_EVENT_REFERENCE_COUNT:
        return VALUE(cl_uint, any->references);
    case CL_QUEUE_PROPERTIES:
    case CL_MEM_FLAGS:
        return VALUE(cl_ulong, any->flags);
    case CL_MEM_TYPE:
        return VALUE(cl_uint, any->width ? CL_MEM_OBJECT_IMAGE2D : CL_MEM_OBJECT_BUFFER);
    case CL_MEM_SIZE:
        return VALUE(size_t, any->size);
    case CL_IMAGE_FORMAT:
        return VALUE(cl_image_format, CL_RGBA, CL_UNORM_INT8);
    case CL_IMAGE_ELEMENT_SIZE:
        return VALUE(size_t, PIXEL_BYTES);
    case CL_IMAGE_WIDTH:
        return VALUE(size_t, any->width);
    case CL_IMAGE_HEIGHT:
        return VALUE(size_t, any->size / any->width / PIXEL_BYTES);
    case CL_IMAGE_ROW_PITCH:
        return VALUE(size_t, any->width * PIXEL_BYTES);
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
        return VALUE(cl_int, any->status);
    case CL_PROFILING_COMMAND_QUEUED ... CL_PROFILING_COMMAND_END:
        return VALUE(cl_ulong, name);
    }
    return CL_INVALID_VALUE;
}

static cl_int refuse(void) {
    return CL_INVALID_OPERATION;
}

static cl_int list_one(void *one, void **list, cl_uint *count) {
    if (list)
        *list = one;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

static cl_int get_platforms(cl_uint room, void **list, cl_uint *count) {
    return list_one(&platform, list, count);
}

static cl_int get_devices(void *of, cl_device_type type, cl_uint room, void **list, cl_uint *count) {
    return list_one(&device, list, count);
}

/* Contexts, queues and programs */

static object *create_context(void *properties, cl_uint count, void *devices, void *notify,
                              void *data, cl_int *error) {
    return create(NULL, 0, 0, error);
}

static object *create_queue(object *context, void *on, cl_ulong properties, cl_int *error) {
    return create(context, properties, 0, error);
}

static object *create_program(object *context, cl_uint count, void *texts, void *lengths,
                              cl_int *error) {
    return create(context, 0, 0, error);
}

static cl_int build(object *program, cl_uint count, void *devices, void *options,
                    void (*notify)(object *, void *), void *data) {
    if (notify)
        notify(program, data);
    return CL_SUCCESS;
}

static object *create_kernel(object *program, void *name, cl_int *error) {
    return create(program->context, 0, 0, error);
}

/* Every kernel has two arguments. */
static cl_int set_argument(object *kernel, cl_uint index, size_t size, void *value) {
    return index < 2 ? CL_SUCCESS : CL_INVALID_ARG_INDEX;
}

/* Events. A command's is complete from the start, except one marker's behind each user event. */

static cl_int complete(object *queue, object **event) {
    ENTER();
    if (event) {
        *event = create(queue->context, 0, 0, NULL);
        (*event)->queue = queue;
    }
    return CL_SUCCESS;
}

static object *create_user_event(object *context, cl_int *error) {
    object *event = create(context, 0, 0, error);
    event->status = CL_SUBMITTED;
    return event;
}

static cl_int set_user_event(object *event, cl_int status) {
    event->status = status;
    if (event->follower) {
        event->follower->status = status;
        release(event->follower);
    }
    return CL_SUCCESS;
}

static cl_int set_event_callback(object *event, cl_int when,
                                 void (*notify)(object *, cl_int, void *), void *data) {
    if (event->status != CL_COMPLETE)
        return CL_OUT_OF_RESOURCES;
    notify(event, when, data);
    return CL_SUCCESS;
}

/* Its sleep is the driver's only cancellation point. */
static cl_int wait_for_events(cl_uint count, object **events) {
    for (cl_uint i = 0; i < count; i++)
        while (events[i]->status > CL_COMPLETE)
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    return CL_SUCCESS;
}

static cl_int finish(object *queue) {
    return complete(queue, NULL);
}

static cl_int mark(object *queue, cl_uint count, object **waits, object **event) {
    complete(queue, event);
    if (event && count == 1 && waits[0]->status == CL_SUBMITTED) {
        (*event)->status = CL_QUEUED;
        retain(waits[0]->follower = *event);
    }
    return CL_SUCCESS;
}

static cl_int launch(object *queue, object *kernel, cl_uint dimensions, void *offset, void *global,
                     void *local, cl_uint count, void *waits, object **event) {
    return dimensions > 3 ? CL_INVALID_WORK_DIMENSION : complete(queue, event);
}

/* Memory. There is one allocation of device USM at most, whose bytes follow its closed pages. */

static char *device_memory;
static size_t device_size;

static void *allocate_on_device(object *context, void *on, void *properties, size_t size,
                                cl_uint alignment, cl_int *error) {
    device_size = (size + 4095) / 4096 * 4096;
    device_memory = mmap(NULL, 2 * device_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(device_memory + device_size, device_size, PROT_READ | PROT_WRITE);
    if (error)
        *error = CL_SUCCESS;
    return device_memory;
}

static char *reach(char *host) {
    return (uintptr_t)host - (uintptr_t)device_memory < device_size ? host + device_size : host;
}

static object *create_buffer(object *context, cl_mem_flags flags, size_t size, char *host,
                             cl_int *error) {
    object *buffer = create(context, flags, size, error);
    if (host)
        memcpy(buffer->bytes, reach(host), size);
    return buffer;
}

/* Images are 2D, and are made from tight rows. */
static object *create_image(object *context, cl_mem_flags flags, void *format, cl_image_desc *about,
                            char *host, cl_int *error) {
    size_t size = about->image_width * about->image_height * PIXEL_BYTES;
    object *image = create_buffer(context, flags, size, host, error);
    image->width = about->image_width;
    return image;
}

static cl_int set_destructor(object *memory, void (*notify)(object *, void *), void *data) {
    memory->destructor = notify;
    memory->destructor_data = data;
    return CL_SUCCESS;
}

static cl_int read_buffer(object *queue, object *buffer, cl_bool blocks, size_t offset, size_t size,
                          char *host, cl_uint count, void *waits, object **event) {
    memcpy(reach(host), buffer->bytes + offset, size);
    return complete(queue, event);
}

static cl_int write_buffer(object *queue, object *buffer, cl_bool blocks, size_t offset,
                           size_t size, char *host, cl_uint count, void *waits, object **event) {
    memcpy(buffer->bytes + offset, reach(host), size);
    return complete(queue, event);
}

static void copy_rows(object *image, size_t *origin, size_t *region, size_t pitch, char *host,
                      bool to_image) {
    size_t length = region[0] * PIXEL_BYTES;
    for (size_t y = 0; y < region[1]; y++) {
        char *row = image->bytes + ((origin[1] + y) * image->width + origin[0]) * PIXEL_BYTES;
        char *host_row = reach(host) + y * (pitch ? pitch : length);
        memcpy(to_image ? row : host_row, to_image ? host_row : row, length);
    }
}

static cl_int read_image(object *queue, object *image, cl_bool blocks, size_t *origin,
                         size_t *region, size_t pitch, size_t slice_pitch, char *host,
                         cl_uint count, void *waits, object **event) {
    copy_rows(image, origin, region, pitch, host, false);
    return complete(queue, event);
}

static cl_int write_image(object *queue, object *image, cl_bool blocks, size_t *origin,
                          size_t *region, size_t pitch, size_t slice_pitch, char *host,
                          cl_uint count, void *waits, object **event) {
    copy_rows(image, origin, region, pitch, host, true);
    return complete(queue, event);
}

/* Entry points */

static void *look_up(void *of, const char *name) {
    if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0)
        return get_platforms;
    if (strcmp(name, "clGetPlatformInfo") == 0)
        return get_info;
    return strcmp(name, "clDeviceMemAllocINTEL") == 0 ? allocate_on_device : NULL;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return look_up(NULL, name);
}

#define SLOT(name, function) .name = (void *)function
#define COUNTED(kind) SLOT(clRetain##kind, retain), SLOT(clRelease##kind, release)

static cl_icd_dispatch table = {
    COUNTED(Context),
    COUNTED(CommandQueue),
    COUNTED(MemObject),
    COUNTED(Program),
    COUNTED(Kernel),
    COUNTED(Event),
    SLOT(clGetPlatformInfo, get_info),
    SLOT(clGetDeviceInfo, get_info),
    SLOT(clGetContextInfo, get_info),
    SLOT(clGetCommandQueueInfo, get_info),
    SLOT(clGetMemObjectInfo, get_info),
    SLOT(clGetImageInfo, get_info),
    SLOT(clGetProgramInfo, get_info),
    SLOT(clGetKernelInfo, get_info),
    SLOT(clGetEventInfo, get_info),
    SLOT(clGetEventProfilingInfo, get_info),
    SLOT(clGetProgramBuildInfo, refuse),
    SLOT(clGetKernelArgInfo, refuse),
    SLOT(clGetKernelWorkGroupInfo, refuse),
    SLOT(clEnqueueCopyBuffer, refuse),
    SLOT(clEnqueueCopyImageToBuffer, refuse),
    SLOT(clEnqueueFillBuffer, refuse),
    SLOT(clGetPlatformIDs, get_platforms),
    SLOT(clGetDeviceIDs, get_devices),
    SLOT(clGetExtensionFunctionAddressForPlatform, look_up),
    SLOT(clCreateContext, create_context),
    SLOT(clCreateCommandQueue, create_queue),
    SLOT(clCreateProgramWithSource, create_program),
    SLOT(clBuildProgram, build),
    SLOT(clCreateKernel, create_kernel),
    SLOT(clSetKernelArg, set_argument),
    SLOT(clCreateUserEvent, create_user_event),
    SLOT(clSetUserEventStatus, set_user_event),
    SLOT(clSetEventCallback, set_event_callback),
    SLOT(clWaitForEvents, wait_for_events),
    SLOT(clFlush, finish),
    SLOT(clFinish, finish),
    SLOT(clEnqueueMarkerWithWaitList, mark),
    SLOT(clEnqueueBarrierWithWaitList, mark),
    SLOT(clEnqueueNDRangeKernel, launch),
    SLOT(clCreateBuffer, create_buffer),
    SLOT(clCreateImage, create_image),
    SLOT(clSetMemObjectDestructorCallback, set_destructor),
    SLOT(clEnqueueReadBuffer, read_buffer),
    SLOT(clEnqueueWriteBuffer, write_buffer),
    SLOT(clEnqueueReadImage, read_image),
    SLOT(clEnqueueWriteImage, write_image),
};
