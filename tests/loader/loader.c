/* A stand-in for the Khronos ICD loader on Windows. README.md says where the two differ. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <CL/cl_layer.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include "functions.h"

enum { MOST = 16, SLOTS = sizeof(cl_icd_dispatch) / sizeof(void *) };

#define TABLE(object) (*(cl_icd_dispatch **)(object))

static struct vendor {
    HMODULE library;
    void *(CL_API_CALL *look_up)(const char *);
    char suffix[64];
} vendors[MOST];
static cl_platform_id platforms[MOST] __asm__("platforms") __attribute__((used));
static cl_uint platform_count;

/* What the exports call: the last layer's functions, or with no layer the loader's own. */
static cl_icd_dispatch top __asm__("top") __attribute__((used));

/* Jumps, which need no signatures. A null handle goes to the first driver, which refuses it. */
#ifdef _WIN64
#define SYMBOL(name) #name
#define TO_TOP "jmp *top+%c0(%%rip)"
#define TO_DRIVER \
    "mov %%rcx, %%rax; test %%rax, %%rax; cmovz platforms(%%rip), %%rax;" \
    "mov (%%rax), %%rax; jmp *%c0(%%rax)"
#else
#define SYMBOL(name) "_" #name
#define TO_TOP "jmp *top+%c0"
#define TO_DRIVER \
    "mov 4(%%esp), %%eax; test %%eax, %%eax; cmovz platforms, %%eax;" \
    "mov (%%eax), %%eax; jmp *%c0(%%eax)"
#endif
#define JUMP(function, code, name)                          \
    __attribute__((naked)) void function(void) {            \
        __asm__(code : : "i"(offsetof(cl_icd_dispatch, name))); \
    }
#define ENTRY(name)                                \
    void entry_##name(void) __asm__(SYMBOL(name)); \
    JUMP(entry_##name, TO_TOP, name)
#define DISPATCH(name) static JUMP(own_##name, TO_DRIVER, name)
#define EXPORT(name) __asm__(".section .drectve; .ascii \" -export:" #name "\"; .text");

#define DISPATCHED(X) CORE_FUNCTIONS(X) GL_FUNCTIONS(X) EXTENSION_FUNCTIONS(X)
#define SPECIAL(X) X(clCreateContext) X(clWaitForEvents) X(clUnloadCompiler)
#define STARTING(X)                                                                \
    X(clGetPlatformIDs) X(clCreateContextFromType) X(clGetExtensionFunctionAddress) \
    X(clGetExtensionFunctionAddressForPlatform)

DISPATCHED(DISPATCH)
DISPATCHED(ENTRY) SPECIAL(ENTRY) ENTRY(clGetGLContextInfoKHR)
CORE_FUNCTIONS(EXPORT) GL_FUNCTIONS(EXPORT) SPECIAL(EXPORT) STARTING(EXPORT)

/* The functions that have no handle as their first argument */

typedef const cl_context_properties *properties_t;
typedef void(CL_CALLBACK *notify_fn)(const char *, const void *, size_t, void *);

static void *fail(cl_int error, cl_int *errcode_ret) {
    if (errcode_ret)
        *errcode_ret = error;
    return NULL;
}

static cl_platform_id platform_in(properties_t properties) {
    for (; properties && *properties; properties += 2)
        if (*properties == CL_CONTEXT_PLATFORM)
            return (cl_platform_id)properties[1];
    return platforms[0];
}

static cl_int CL_API_CALL own_clGetPlatformIDs(cl_uint room, cl_platform_id *out, cl_uint *count) {
    if (out ? !room : !count)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; out && i < room; i++)
        out[i] = i < platform_count ? platforms[i] : NULL;
    if (count)
        *count = platform_count;
    return platform_count ? CL_SUCCESS : CL_PLATFORM_NOT_FOUND_KHR;
}

static cl_context CL_API_CALL own_clCreateContext(properties_t properties, cl_uint count,
                                                  const cl_device_id *devices, notify_fn notify,
                                                  void *data, cl_int *errcode_ret) {
    if (!count || !devices || !*devices)
        return fail(count && devices ? CL_INVALID_DEVICE : CL_INVALID_VALUE, errcode_ret);
    return TABLE(*devices)->clCreateContext(properties, count, devices, notify, data, errcode_ret);
}

static cl_context CL_API_CALL own_clCreateContextFromType(properties_t properties,
                                                          cl_device_type type, notify_fn notify,
                                                          void *data, cl_int *errcode_ret) {
    cl_platform_id platform = platform_in(properties);
    if (!platform)
        return fail(CL_INVALID_PLATFORM, errcode_ret);
    return TABLE(platform)->clCreateContextFromType(properties, type, notify, data, errcode_ret);
}

static cl_int CL_API_CALL own_clGetGLContextInfoKHR(properties_t properties, cl_uint name,
                                                    size_t room, void *out, size_t *size) {
    cl_platform_id platform = platform_in(properties);
    if (!platform || !TABLE(platform)->clGetGLContextInfoKHR)
        return platform ? CL_INVALID_OPERATION : CL_INVALID_PLATFORM;
    return TABLE(platform)->clGetGLContextInfoKHR(properties, name, room, out, size);
}

static cl_int CL_API_CALL own_clWaitForEvents(cl_uint count, const cl_event *events) {
    if (!count || !events || !*events)
        return count && events ? CL_INVALID_EVENT : CL_INVALID_VALUE;
    return TABLE(*events)->clWaitForEvents(count, events);
}

static cl_int CL_API_CALL own_clUnloadCompiler(void) {
    return CL_SUCCESS;
}

static void *entry_named(const char *wanted) {
#define FIND(name)                  \
    if (strcmp(wanted, #name) == 0) \
        return entry_##name;
    GL_FUNCTIONS(FIND) EXTENSION_FUNCTIONS(FIND) FIND(clGetGLContextInfoKHR)
    return NULL;
}

static void *CL_API_CALL own_clGetExtensionFunctionAddress(const char *name) {
    if (!name || entry_named(name))
        return name ? entry_named(name) : NULL;
    for (struct vendor *vendor = vendors; vendor < vendors + platform_count; vendor++) {
        size_t length = strlen(vendor->suffix), whole = strlen(name);
        if (length && length <= whole && strcmp(name + whole - length, vendor->suffix) == 0)
            return vendor->look_up(name);
    }
    return NULL;
}

static void *CL_API_CALL own_clGetExtensionFunctionAddressForPlatform(cl_platform_id platform,
                                                                      const char *name) {
    if (!name || entry_named(name))
        return name ? entry_named(name) : NULL;
    if (!platform || strncmp(name, "clIcd", strlen("clIcd")) == 0)
        return NULL;
    return TABLE(platform)->clGetExtensionFunctionAddressForPlatform(platform, name);
}

#define OWN(name) .name = (void *)own_##name,
static cl_icd_dispatch top = {
    DISPATCHED(OWN) SPECIAL(OWN) STARTING(OWN) OWN(clGetGLContextInfoKHR)};

/* Start-up */

static void *symbol(HMODULE library, const char *name) {
    return library ? (void *)GetProcAddress(library, name) : NULL;
}

/* As the Khronos loader does, it unloads a library that gave it nothing. */
static void add_vendor(const char *path) {
    struct vendor vendor = {.library = LoadLibraryA(path)};
    vendor.look_up = symbol(vendor.library, "clGetExtensionFunctionAddress");
    cl_uint before = platform_count, count = 0;
    for (cl_uint i = 0; i < before; i++)
        if (vendors[i].library == vendor.library)
            vendor.look_up = NULL;
    clIcdGetPlatformIDsKHR_fn list =
        vendor.look_up ? vendor.look_up("clIcdGetPlatformIDsKHR") : NULL;
    cl_platform_id found[MOST];
    if (!list || list(0, NULL, &count) || count > MOST - before || list(count, found, NULL))
        count = 0;
    for (cl_uint i = 0; i < count; i++) {
        if (TABLE(found[i])->clGetPlatformInfo(found[i], CL_PLATFORM_ICD_SUFFIX_KHR,
                                               sizeof vendor.suffix, vendor.suffix, NULL))
            continue;
        vendors[platform_count] = vendor;
        platforms[platform_count++] = found[i];
    }
    if (vendor.library && platform_count == before)
        FreeLibrary(vendor.library);
}

static void add_layer(const char *path) {
    static cl_icd_dispatch below[MOST];
    static HMODULE libraries[MOST];
    static size_t layers;
    HMODULE library = LoadLibraryA(path);
    pfn_clGetLayerInfo get_info = symbol(library, "clGetLayerInfo");
    cl_int(CL_API_CALL * start)(cl_uint, const cl_icd_dispatch *, cl_uint *, void *const **,
                                const void *) = symbol(library, "clInitLayerWithProperties");
    for (size_t i = 0; i < layers; i++)
        if (libraries[i] == library)
            start = NULL;
    cl_uint version = 0, count;
    void *const *functions;
    below[layers] = top;
    if (!get_info || !start || get_info(CL_LAYER_API_VERSION, sizeof version, &version, NULL) ||
        version != CL_LAYER_API_VERSION_100 ||
        start(SLOTS, &below[layers], &count, &functions, NULL)) {
        FreeLibrary(library);
        return;
    }
    libraries[layers++] = library;
    for (cl_uint i = 0; i < count && i < SLOTS; i++)
        if (functions[i])
            memcpy((void **)&top + i, &functions[i], sizeof *functions);
}

struct registration {
    char path[1024];
    DWORD value;
};

/* The DWORD values of a key, of which each names a library. */
static size_t read_key(const char *name, struct registration *found) {
    HKEY key;
    size_t count = 0;
    if (RegOpenKeyExA(HKEY_LOCAL_MACHINE, name, 0, KEY_READ, &key))
        return 0;
    for (DWORD index = 0; count < MOST; index++) {
        DWORD length = sizeof found->path, type, size = sizeof found->value;
        if (RegEnumValueA(key, index, found[count].path, &length, NULL, &type,
                          (BYTE *)&found[count].value, &size))
            break;
        count += type == REG_DWORD;
    }
    RegCloseKey(key);
    return count;
}

static int by_priority(const void *left, const void *right) {
    DWORD a = ((const struct registration *)left)->value;
    DWORD b = ((const struct registration *)right)->value;
    return (a > b) - (a < b);
}

static BOOL CALLBACK read_registry(INIT_ONCE *once, void *argument, void **result) {
    (void)once, (void)argument, (void)result;
    static struct registration found[MOST];
    size_t count = read_key("SOFTWARE\\Khronos\\OpenCL\\Vendors", found);
    for (size_t i = 0; i < count; i++)
        if (found[i].value == 0)
            add_vendor(found[i].path);
    count = read_key("SOFTWARE\\Khronos\\OpenCL\\Layers", found);
    qsort(found, count, sizeof *found, by_priority);
    for (size_t i = 0; i < count; i++)
        add_layer(found[i].path);
    return TRUE;
}

/* The exports that a program may call first. */
#define START(type, name, parameters, ...)                       \
    type CL_API_CALL entry_##name parameters __asm__(SYMBOL(name)); \
    type CL_API_CALL entry_##name parameters {                   \
        InitOnceExecuteOnce(&started, read_registry, NULL, NULL); \
        return top.name(__VA_ARGS__);                            \
    }

static INIT_ONCE started = INIT_ONCE_STATIC_INIT;

START(cl_int, clGetPlatformIDs, (cl_uint a, cl_platform_id *b, cl_uint *c), a, b, c)
START(cl_context, clCreateContextFromType,
      (properties_t a, cl_device_type b, notify_fn c, void *d, cl_int *e), a, b, c, d, e)
START(void *, clGetExtensionFunctionAddress, (const char *a), a)
START(void *, clGetExtensionFunctionAddressForPlatform, (cl_platform_id a, const char *b), a, b)
