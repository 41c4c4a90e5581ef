/* Gives each of the host's objects a handle with a Windows dispatch table. */
#include "wine.h"

#include <malloc.h>
#include <stdint.h>

cl_icd_dispatch wine;
static cl_icd_dispatch table;

/* A hash table by the host's address. Nothing leaves it, so handles recur as the host's do. */
static struct object {
    cl_icd_dispatch *table;
    _Atomic(void *) host;
} objects[1 << 18];

static void *from_host(void *host) {
    if (!host)
        return NULL;
    size_t home = (uintptr_t)host / 16 * 40503;
    for (size_t i = 0; i < COUNT(objects); i++) {
        struct object *object = &objects[(home + i) % COUNT(objects)];
        void *found = NULL;
        if (atomic_compare_exchange_strong(&object->host, &found, host) || found == host) {
            object->table = &table;
            return object;
        }
    }
    die("too many objects", "the table of handles is full");
}

/* Null for anything that is not a handle. */
void *to_host(const void *handle) {
    uintptr_t offset = (uintptr_t)handle - (uintptr_t)objects;
    bool is_handle = offset < sizeof objects && offset % sizeof *objects == 0;
    return is_handle ? ((const struct object *)handle)->host : NULL;
}

static void *list_to_host(void **to, size_t count, const void *list) {
    for (size_t i = 0; list && i < count; i++)
        to[i] = to_host(((void *const *)list)[i]);
    return list ? to : NULL;
}

static void list_from_host(void *list, size_t count) {
    for (void **item = list; list && count--; item++)
        *item = from_host(*item);
}

#define H(handle) to_host(handle)
#define LIST(count, list) count, list_to_host(alloca(count * sizeof(void *)), count, list)
#define UNWRAP(...) __VA_ARGS__

typedef const size_t *xyz;
typedef const cl_image_format *format_t;
typedef const cl_device_id *devices_t;
typedef const cl_context_properties *properties_t;
typedef void(CL_CALLBACK *notify_fn)(const char *, const void *, size_t, void *);
typedef void(CL_CALLBACK *built_fn)(cl_program, void *);

/* Functions that only need their handles exchanged. Letters will do for their parameters. */

#define COUNTED(X, kind, type) \
    X(clRetain##kind, (type a), H(a)) X(clRelease##kind, (type a), H(a))
#define PLAIN(X)                                                                                  \
    COUNTED(X, Device, cl_device_id) COUNTED(X, Context, cl_context)                              \
    COUNTED(X, CommandQueue, cl_command_queue) COUNTED(X, MemObject, cl_mem)                      \
    COUNTED(X, Sampler, cl_sampler) COUNTED(X, Program, cl_program)                               \
    COUNTED(X, Kernel, cl_kernel) COUNTED(X, Event, cl_event)                                     \
    X(clFlush, (cl_command_queue a), H(a))                                                        \
    X(clFinish, (cl_command_queue a), H(a))                                                       \
    X(clEnqueueBarrier, (cl_command_queue a), H(a))                                               \
    X(clEnqueueWaitForEvents, (cl_command_queue a, cl_uint b, const cl_event *c), H(a),           \
      LIST(b, c))                                                                                 \
    X(clWaitForEvents, (cl_uint a, const cl_event *b), LIST(a, b))                                \
    X(clSetUserEventStatus, (cl_event a, cl_int b), H(a), b)                                      \
    X(clUnloadPlatformCompiler, (cl_platform_id a), H(a))                                         \
    X(clGetSupportedImageFormats,                                                                 \
      (cl_context a, cl_mem_flags b, cl_uint c, cl_uint d, cl_image_format *e, cl_uint *f), H(a), \
      b, c, d, e, f)                                                                              \
    X(clGetKernelArgInfo, (cl_kernel a, cl_uint b, cl_uint c, size_t d, void *e, size_t *f),      \
      H(a), b, c, d, e, f)                                                                        \
    X(clGetKernelWorkGroupInfo,                                                                   \
      (cl_kernel a, cl_device_id b, cl_uint c, size_t d, void *e, size_t *f), H(a), H(b), c, d,   \
      e, f)                                                                                       \
    X(clGetProgramBuildInfo,                                                                      \
      (cl_program a, cl_device_id b, cl_uint c, size_t d, void *e, size_t *f), H(a), H(b), c, d,  \
      e, f)
#define DEFINE_PLAIN(name, parameters, ...)           \
    static cl_int CL_API_CALL own_##name parameters { \
        return wine.name(__VA_ARGS__);                \
    }
PLAIN(DEFINE_PLAIN)

#define CREATORS(X)                                                                               \
    X(clCreateCommandQueue, cl_command_queue, (cl_context a, cl_device_id b, cl_bitfield c),      \
      H(a), H(b), c)                                                                              \
    X(clCreateBuffer, cl_mem, (cl_context a, cl_mem_flags b, size_t c, void *d), H(a), b, c, d)   \
    X(clCreateSubBuffer, cl_mem, (cl_mem a, cl_mem_flags b, cl_uint c, const void *d), H(a), b,   \
      c, d)                                                                                       \
    X(clCreateImage, cl_mem,                                                                      \
      (cl_context a, cl_mem_flags b, format_t c, const cl_image_desc *d, void *e), H(a), b, c,    \
      desc_to_host(&(cl_image_desc){0}, d), e)                                                    \
    X(clCreateImage2D, cl_mem,                                                                    \
      (cl_context a, cl_mem_flags b, format_t c, size_t d, size_t e, size_t f, void *g), H(a), b, \
      c, d, e, f, g)                                                                              \
    X(clCreateImage3D, cl_mem,                                                                    \
      (cl_context a, cl_mem_flags b, format_t c, size_t d, size_t e, size_t f, size_t g,          \
       size_t h, void *i), H(a), b, c, d, e, f, g, h, i)                                          \
    X(clCreateSampler, cl_sampler, (cl_context a, cl_bool b, cl_uint c, cl_uint d), H(a), b, c,   \
      d)                                                                                          \
    X(clCreateProgramWithSource, cl_program, (cl_context a, cl_uint b, const char **c, xyz d),    \
      H(a), b, c, d)                                                                              \
    X(clCreateProgramWithBinary, cl_program,                                                      \
      (cl_context a, cl_uint b, devices_t c, xyz d, const unsigned char **e, cl_int *f), H(a),    \
      LIST(b, c), d, e, f)                                                                        \
    X(clCreateProgramWithBuiltInKernels, cl_program,                                              \
      (cl_context a, cl_uint b, devices_t c, const char *d), H(a), LIST(b, c), d)                 \
    X(clCreateKernel, cl_kernel, (cl_program a, const char *b), H(a), b)                          \
    X(clCreateUserEvent, cl_event, (cl_context a), H(a))                                          \
    X(clCreateContext, cl_context, (properties_t a, cl_uint b, devices_t c, notify_fn d, void *e), \
      properties_to_host((cl_context_properties[MOST_PROPERTIES]){0}, a), LIST(b, c),             \
      NULL, d ? NULL : e)                                                                         \
    X(clCreateContextFromType, cl_context,                                                        \
      (properties_t a, cl_device_type b, notify_fn c, void *d),                                   \
      properties_to_host((cl_context_properties[MOST_PROPERTIES]){0}, a), b, NULL, c ? NULL : d)
#define DEFINE_CREATOR(name, type, parameters, ...)                              \
    static type CL_API_CALL own_##name(UNWRAP parameters, cl_int *errcode_ret) { \
        return from_host(wine.name(__VA_ARGS__, errcode_ret));                   \
    }

enum { MOST_PROPERTIES = 33 };

static properties_t properties_to_host(cl_context_properties *to, properties_t from) {
    for (size_t i = 0; from && i + 1 < MOST_PROPERTIES && from[i]; i += 2) {
        to[i] = from[i];
        to[i + 1] = to[i] == CL_CONTEXT_PLATFORM ? (intptr_t)H((void *)from[i + 1]) : from[i + 1];
    }
    return from ? to : NULL;
}

static const cl_image_desc *desc_to_host(cl_image_desc *to, const cl_image_desc *from) {
    if (!from)
        return NULL;
    *to = *from;
    to->buffer = H(from->buffer);
    return to;
}

CREATORS(DEFINE_CREATOR)

/* Commands, by their parameters from the queue to the wait list. */
#define QUEUE cl_command_queue q
#define RECT xyz c, xyz d, xyz e, size_t f, size_t g, size_t h, size_t i
#define COMMANDS(X)                                                                               \
    X(clEnqueueMarkerWithWaitList, (QUEUE), H(q))                                                 \
    X(clEnqueueBarrierWithWaitList, (QUEUE), H(q))                                                \
    X(clEnqueueTask, (QUEUE, cl_kernel a), H(q), H(a))                                            \
    X(clEnqueueNDRangeKernel, (QUEUE, cl_kernel a, cl_uint b, xyz c, xyz d, xyz e), H(q), H(a),   \
      b, c, d, e)                                                                                 \
    X(clEnqueueReadBuffer, (QUEUE, cl_mem a, cl_bool b, size_t c, size_t d, void *e), H(q), H(a), \
      b, c, d, e)                                                                                 \
    X(clEnqueueWriteBuffer, (QUEUE, cl_mem a, cl_bool b, size_t c, size_t d, const void *e),      \
      H(q), H(a), b, c, d, e)                                                                     \
    X(clEnqueueCopyBuffer, (QUEUE, cl_mem a, cl_mem b, size_t c, size_t d, size_t e), H(q), H(a), \
      H(b), c, d, e)                                                                              \
    X(clEnqueueFillBuffer, (QUEUE, cl_mem a, const void *b, size_t c, size_t d, size_t e), H(q),  \
      H(a), b, c, d, e)                                                                           \
    X(clEnqueueReadBufferRect, (QUEUE, cl_mem a, cl_bool b, RECT, void *j), H(q), H(a), b, c, d,  \
      e, f, g, h, i, j)                                                                           \
    X(clEnqueueWriteBufferRect, (QUEUE, cl_mem a, cl_bool b, RECT, const void *j), H(q), H(a), b, \
      c, d, e, f, g, h, i, j)                                                                     \
    X(clEnqueueCopyBufferRect, (QUEUE, cl_mem a, cl_mem b, RECT), H(q), H(a), H(b), c, d, e, f,   \
      g, h, i)                                                                                    \
    X(clEnqueueReadImage,                                                                         \
      (QUEUE, cl_mem a, cl_bool b, xyz c, xyz d, size_t e, size_t f, void *g), H(q), H(a), b, c,  \
      d, e, f, g)                                                                                 \
    X(clEnqueueWriteImage,                                                                        \
      (QUEUE, cl_mem a, cl_bool b, xyz c, xyz d, size_t e, size_t f, const void *g), H(q), H(a),  \
      b, c, d, e, f, g)                                                                           \
    X(clEnqueueCopyImage, (QUEUE, cl_mem a, cl_mem b, xyz c, xyz d, xyz e), H(q), H(a), H(b), c,  \
      d, e)                                                                                       \
    X(clEnqueueFillImage, (QUEUE, cl_mem a, const void *b, xyz c, xyz d), H(q), H(a), b, c, d)    \
    X(clEnqueueCopyImageToBuffer, (QUEUE, cl_mem a, cl_mem b, xyz c, xyz d, size_t e), H(q),      \
      H(a), H(b), c, d, e)                                                                        \
    X(clEnqueueCopyBufferToImage, (QUEUE, cl_mem a, cl_mem b, size_t c, xyz d, xyz e), H(q),      \
      H(a), H(b), c, d, e)                                                                        \
    X(clEnqueueUnmapMemObject, (QUEUE, cl_mem a, void *b), H(q), H(a), b)                         \
    X(clEnqueueMigrateMemObjects, (QUEUE, cl_uint a, const cl_mem *b, cl_bitfield c), H(q),       \
      LIST(a, b), c)
#define WAITS cl_uint count, const cl_event *waits, cl_event *event
#define DEFINE_COMMAND(name, parameters, ...)                             \
    static cl_int CL_API_CALL own_##name(UNWRAP parameters, WAITS) {      \
        cl_int error = wine.name(__VA_ARGS__, LIST(count, waits), event); \
        list_from_host(event, !error);                                    \
        return error;                                                     \
    }
COMMANDS(DEFINE_COMMAND)

#define MAPS(X)                                                                                   \
    X(clEnqueueMapBuffer, (QUEUE, cl_mem a, cl_bool b, cl_map_flags c, size_t d, size_t e), H(q), \
      H(a), b, c, d, e)                                                                           \
    X(clEnqueueMapImage,                                                                          \
      (QUEUE, cl_mem a, cl_bool b, cl_map_flags c, xyz d, xyz e, size_t *f, size_t *g), H(q),     \
      H(a), b, c, d, e, f, g)
#define DEFINE_MAP(name, parameters, ...)                                                \
    static void *CL_API_CALL own_##name(UNWRAP parameters, WAITS, cl_int *errcode_ret) { \
        void *mapped = wine.name(__VA_ARGS__, LIST(count, waits), event, errcode_ret);   \
        list_from_host(event, mapped != NULL);                                           \
        return mapped;                                                                   \
    }
MAPS(DEFINE_MAP)

/* Functions that fill a list with new handles. */
#define LISTERS(X)                                                                      \
    X(clGetDeviceIDs, cl_device_id, (cl_platform_id a, cl_device_type b), H(a), b)      \
    X(clCreateSubDevices, cl_device_id, (cl_device_id a, const intptr_t *b), H(a), b)   \
    X(clCreateKernelsInProgram, cl_kernel, (cl_program a), H(a))
#define DEFINE_LISTER(name, type, parameters, ...)                                               \
    static cl_int CL_API_CALL own_##name(UNWRAP parameters, cl_uint room, type *out,             \
                                         cl_uint *count_ret) {                                   \
        cl_uint own = 0, *count = count_ret || !out ? count_ret : &own;                          \
        cl_int error = wine.name(__VA_ARGS__, room, out, count);                                 \
        list_from_host(out, error || !out ? 0 : *count < room ? *count : room);                  \
        return error;                                                                            \
    }
LISTERS(DEFINE_LISTER)

/* Queries */

static void amend_answer(void *object, cl_uint name, void *out, size_t size) {
    switch (name) {
    case CL_DEVICE_PLATFORM: case CL_DEVICE_PARENT_DEVICE: case CL_CONTEXT_DEVICES:
    case CL_QUEUE_CONTEXT: case CL_QUEUE_DEVICE: case CL_MEM_CONTEXT:
    case CL_MEM_ASSOCIATED_MEMOBJECT: case CL_IMAGE_BUFFER: case CL_SAMPLER_CONTEXT:
    case CL_PROGRAM_CONTEXT: case CL_PROGRAM_DEVICES: case CL_KERNEL_CONTEXT:
    case CL_KERNEL_PROGRAM: case CL_EVENT_COMMAND_QUEUE: case CL_EVENT_CONTEXT:
        list_from_host(out, size / sizeof(void *));
        break;
    case CL_PLATFORM_VERSION: case CL_DEVICE_VERSION:
        memcpy(out, "OpenCL 1.2", strlen("OpenCL 1.2"));
        break;
    case CL_MEM_REFERENCE_COUNT:
        *(cl_uint *)out -= has_destructor(object);
    }
}

typedef cl_int(CL_API_CALL *query_fn)(void *, cl_uint, size_t, void *, size_t *);

static cl_int query(void *function, void *object, cl_uint name, size_t room, void *out,
                    size_t *size_ret) {
    if (name == CL_PLATFORM_EXTENSIONS)
        return answer("cl_khr_icd", sizeof "cl_khr_icd", room, out, size_ret);
    /* OpenCL 3.0 added these, and the host's answers would promise what Wine lacks. */
    if (name == CL_PLATFORM_NUMERIC_VERSION || name == CL_PLATFORM_EXTENSIONS_WITH_VERSION ||
        name == CL_DEVICE_NUMERIC_VERSION || name == CL_DEVICE_EXTENSIONS_WITH_VERSION)
        return CL_INVALID_VALUE;
    size_t size;
    cl_int error = ((query_fn)function)(H(object), name, room, out, &size);
    if (!error && out)
        amend_answer(object, name, out, size);
    if (!error && size_ret)
        *size_ret = size;
    return error;
}

#define QUERIES(X)                                                                             \
    X(clGetPlatformInfo, cl_platform_id) X(clGetDeviceInfo, cl_device_id)                      \
    X(clGetContextInfo, cl_context) X(clGetCommandQueueInfo, cl_command_queue)                 \
    X(clGetMemObjectInfo, cl_mem) X(clGetImageInfo, cl_mem) X(clGetSamplerInfo, cl_sampler)    \
    X(clGetProgramInfo, cl_program) X(clGetKernelInfo, cl_kernel) X(clGetEventInfo, cl_event)  \
    X(clGetEventProfilingInfo, cl_event)
#define DEFINE_QUERY(name, type)                                                          \
    static cl_int CL_API_CALL own_##name(type a, cl_uint b, size_t c, void *d, size_t *e) { \
        return query(wine.name, a, b, c, d, e);                                           \
    }
QUERIES(DEFINE_QUERY)

/* The rest */

static cl_int CL_API_CALL own_clEnqueueMarker(cl_command_queue queue, cl_event *event) {
    return event ? own_clEnqueueMarkerWithWaitList(queue, 0, NULL, event) : CL_INVALID_VALUE;
}

static cl_int CL_API_CALL own_clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size,
                                             const void *value) {
    void *host = value && size == sizeof host ? H(*(void *const *)value) : NULL;
    return wine.clSetKernelArg(H(kernel), index, size, host ? &host : value);
}

static cl_int tell_built(cl_int error, cl_program program, built_fn notify, void *data) {
    if (notify && program)
        notify(program, data);
    return error;
}

static cl_int CL_API_CALL own_clBuildProgram(cl_program program, cl_uint count, devices_t devices,
                                             const char *options, built_fn notify, void *data) {
    cl_int error = wine.clBuildProgram(H(program), LIST(count, devices), options, NULL, NULL);
    return tell_built(error, program, notify, data);
}

static cl_int CL_API_CALL own_clCompileProgram(cl_program program, cl_uint count,
                                               devices_t devices, const char *options,
                                               cl_uint header_count, const cl_program *headers,
                                               const char **names, built_fn notify, void *data) {
    cl_int error = wine.clCompileProgram(H(program), LIST(count, devices), options,
                                         LIST(header_count, headers), names, NULL, NULL);
    return tell_built(error, program, notify, data);
}

static cl_program CL_API_CALL own_clLinkProgram(cl_context context, cl_uint count,
                                                devices_t devices, const char *options,
                                                cl_uint input_count, const cl_program *inputs,
                                                built_fn notify, void *data, cl_int *errcode_ret) {
    cl_program program = from_host(wine.clLinkProgram(H(context), LIST(count, devices), options,
                                                      LIST(input_count, inputs), NULL, NULL,
                                                      errcode_ret));
    tell_built(CL_SUCCESS, program, notify, data);
    return program;
}

static void *CL_API_CALL own_clGetExtensionFunctionAddressForPlatform(cl_platform_id platform,
                                                                      const char *name) {
    (void)platform, (void)name;
    return NULL;
}

cl_platform_id open_real_driver(const char *library) {
    if (!library)
        library = "C:\\wine\\opencl.dll";
    HMODULE module = LoadLibraryA(library);
    if (!module)
        die("cannot load a library", library);
#define TAKE(name, ...)                                  \
    wine.name = (void *)GetProcAddress(module, #name); \
    table.name = own_##name;
    PLAIN(TAKE) CREATORS(TAKE) COMMANDS(TAKE) MAPS(TAKE) LISTERS(TAKE) QUERIES(TAKE)
    TAKE(clEnqueueMarker,) TAKE(clSetKernelArg,) TAKE(clBuildProgram,) TAKE(clCompileProgram,)
    TAKE(clLinkProgram,) TAKE(clGetExtensionFunctionAddressForPlatform,)
    add_callbacks(&table);

    cl_api_clGetPlatformIDs list_platforms = (void *)GetProcAddress(module, "clGetPlatformIDs");
    cl_platform_id host = NULL;
    if (!list_platforms || list_platforms(1, &host, NULL) != CL_SUCCESS)
        die("the real driver has no platform", library);
    return from_host(host);
}
