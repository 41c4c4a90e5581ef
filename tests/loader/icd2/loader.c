/* A Linux loader that knows layers and cl_khr_icd 2.0, as far as `every_platform.c` needs. It takes
 * its drivers from OCL_ICD_FILENAMES and OCL_ICD_VENDORS, in the Khronos loader's order. */
#include "icd2.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>

static cl_platform_id platforms[8];
static cl_uint platform_count;

static cl_icd_dispatch *table_of(void *handle) {
    struct object *object = handle;
    return (intptr_t)object->table->clGetPlatformIDs == TAG ? object->data : object->table;
}

static void add_driver(const char *name) {
    void *library = dlopen(name, RTLD_NOW);
    void *(*look_up)(const char *) = library ? dlsym(library, "clGetExtensionFunctionAddress") : NULL;
    if (!look_up)
        return;
    cl_api_clGetPlatformIDs list = look_up("clIcdGetPlatformIDsKHR");
    cl_platform_id found[4];
    cl_uint count = 0;
    if (list(0, NULL, &count) || list(count, found, NULL))
        return;
    /* Only now, as ocl-icd does. */
    void *(*get_function)(void *, const char *) = look_up("clIcdGetFunctionAddressForPlatformKHR");
    cl_int (*set_data)(void *, void *) = look_up("clIcdSetPlatformDispatchDataKHR");
    for (cl_uint i = 0; i < count && get_function && set_data; i++) {
        cl_icd_dispatch *own = calloc(1, sizeof *own);
#define ASK(name) own->name = get_function(found[i], #name);
        DISPATCHED(ASK)
        set_data(found[i], own);
        if (table_of(found[i])->clGetPlatformInfo)
            platforms[platform_count++] = found[i];
    }
}

static cl_int own_clGetPlatformIDs(cl_uint room, cl_platform_id *out, cl_uint *count) {
    for (cl_uint i = 0; i < room && i < platform_count; i++)
        out[i] = platforms[i];
    *count = platform_count;
    return platform_count ? CL_SUCCESS : CL_PLATFORM_NOT_FOUND_KHR;
}

static cl_icd_dispatch bottom = {.clGetPlatformIDs = own_clGetPlatformIDs};
static const cl_icd_dispatch *top = &bottom;

/* Defines the exported function, and the one that a layer passes the call on to. */
#define FUNCTION(type, name, handle, parameters, ...)                 \
    type name parameters {                                            \
        return top->name(__VA_ARGS__);                                \
    }                                                                 \
    static type own_##name parameters {                               \
        return table_of(handle)->name(__VA_ARGS__);                   \
    }

FUNCTION(cl_int, clGetPlatformInfo, a, (cl_platform_id a, cl_uint b, size_t c, void *d, size_t *e),
         a, b, c, d, e)
FUNCTION(cl_int, clGetDeviceIDs, a,
         (cl_platform_id a, cl_device_type b, cl_uint c, cl_device_id *d, cl_uint *e), a, b, c, d, e)
FUNCTION(cl_int, clGetDeviceInfo, a, (cl_device_id a, cl_uint b, size_t c, void *d, size_t *e),
         a, b, c, d, e)
FUNCTION(cl_context, clCreateContext, *c,
         (const cl_context_properties *a, cl_uint b, const cl_device_id *c, notify_fn d, void *e,
          cl_int *f), a, b, c, d, e, f)
FUNCTION(cl_mem, clCreateBuffer, a, (cl_context a, cl_mem_flags b, size_t c, void *d, cl_int *e),
         a, b, c, d, e)
FUNCTION(cl_int, clReleaseMemObject, a, (cl_mem a), a)
FUNCTION(cl_int, clReleaseContext, a, (cl_context a), a)

static __attribute__((noinline)) void start(void) {
#define OWN(name) bottom.name = own_##name;
    DISPATCHED(OWN)
    if (getenv("OCL_ICD_FILENAMES"))
        add_driver(getenv("OCL_ICD_FILENAMES"));
    char text[4096];
    glob_t files = {0};
    snprintf(text, sizeof text, "%s/*.icd", getenv("OCL_ICD_VENDORS"));
    glob(text, 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        FILE *file = fopen(files.gl_pathv[i], "r");
        if (fscanf(file, "%4095[^\n]", text) == 1)
            add_driver(text);
        fclose(file);
    }
    if (getenv("OPENCL_LAYERS")) {
        pfn_clInitLayer init = dlsym(dlopen(getenv("OPENCL_LAYERS"), RTLD_NOW), "clInitLayer");
        init(sizeof bottom / sizeof(void *), &bottom, &(cl_uint){0}, &top);
    }
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *out, cl_uint *count) {
    if (!bottom.clGetPlatformInfo)
        start();
    return top->clGetPlatformIDs(room, out, count);
}

void *clGetExtensionFunctionAddress(const char *name) {
    (void)name;
    return NULL;
}
