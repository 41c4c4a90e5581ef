/* A driver whose table holds only the tags of cl_khr_icd 2.0. Its two platforms share that table, and
 * have different functions for their queries. */
#include "icd2.h"

static cl_icd_dispatch tags = {.clGetPlatformIDs = (void *)TAG, .clUnloadCompiler = (void *)TAG};
static struct object platforms[2] = {{&tags, NULL}, {&tags, NULL}};
static struct object devices[2] = {{&tags, NULL}, {&tags, NULL}};

static cl_int answer(const void *bytes, size_t length, size_t room, void *out, size_t *size) {
    if (out && room < length)
        return CL_INVALID_VALUE;
    if (out)
        memcpy(out, bytes, length);
    if (size)
        *size = length;
    return CL_SUCCESS;
}

static cl_int describe(const char *own_name, cl_uint name, size_t room, void *out, size_t *size) {
    const char *text = name == CL_PLATFORM_VERSION      ? "OpenCL 3.0 tags"
                       : name == CL_PLATFORM_EXTENSIONS ? "cl_khr_icd"
                                                        : own_name;
    return answer(text, strlen(text) + 1, room, out, size);
}

static cl_int own_clGetPlatformInfo(void *self, cl_uint name, size_t room, void *out, size_t *size) {
    return self == platforms ? describe("First", name, room, out, size) : CL_INVALID_PLATFORM;
}

static cl_int second_info(void *self, cl_uint name, size_t room, void *out, size_t *size) {
    return self == platforms + 1 ? describe("Second", name, room, out, size) : CL_INVALID_PLATFORM;
}

static cl_int own_clGetDeviceIDs(struct object *platform, cl_device_type type, cl_uint room,
                                 void **out, cl_uint *count) {
    (void)type;
    if (room)
        *out = &devices[platform - platforms];
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

static cl_int own_clGetDeviceInfo(struct object *device, cl_uint name, size_t room, void *out,
                                  size_t *size) {
    void *platform = &platforms[device - devices];
    if (name == CL_DEVICE_PLATFORM)
        return answer(&platform, sizeof platform, room, out, size);
    return name == CL_DEVICE_NAME ? describe("Tagged", name, room, out, size) : CL_INVALID_VALUE;
}

static void *child_of(const struct object *parent, cl_int *error) {
    if (error)
        *error = CL_SUCCESS;
    return memcpy(malloc(sizeof *parent), parent, sizeof *parent);
}

static void *own_clCreateContext(void *properties, cl_uint count, void **chosen, notify_fn notify,
                                 void *data, cl_int *error) {
    (void)properties, (void)count, (void)notify, (void)data;
    return child_of(*chosen, error);
}

static void *own_clCreateBuffer(void *context, cl_mem_flags flags, size_t size, void *host,
                                cl_int *error) {
    (void)flags, (void)size, (void)host;
    return child_of(context, error);
}

static cl_int own_clReleaseMemObject(void *mem) {
    free(mem);
    return CL_SUCCESS;
}

static cl_int own_clReleaseContext(void *context) {
    free(context);
    return CL_SUCCESS;
}

static cl_int list_platforms(cl_uint room, void **out, cl_uint *count) {
    for (cl_uint i = 0; i < room && i < 2; i++)
        out[i] = &platforms[i];
    if (count)
        *count = 2;
    return CL_SUCCESS;
}

static void *get_function(struct object *platform, const char *wanted) {
    if (platform == platforms + 1 && strcmp(wanted, "clGetPlatformInfo") == 0)
        return second_info;
#define FIND(name)                  \
    if (strcmp(wanted, #name) == 0) \
        return own_##name;
    DISPATCHED(FIND)
    return NULL;
}

static cl_int set_data(struct object *platform, void *data) {
    platform->data = devices[platform - platforms].data = data;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0)
        return list_platforms;
    if (strcmp(name, "clIcdGetFunctionAddressForPlatformKHR") == 0)
        return get_function;
    return strcmp(name, "clIcdSetPlatformDispatchDataKHR") == 0 ? set_data : NULL;
}
