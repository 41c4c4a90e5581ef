/* Calls that never return. */
#include "quirk.h"

static cl_icd_dispatch below;

void hang(void) {
    for (;;)
        sleep_ms(1000);
}

#ifndef _WIN32
/* This holds the lock of dlopen. */
__attribute__((constructor)) static void load(void) {
    read_bugs();
    if (has_bug(CONSTRUCTOR_HANGS))
        hang();
    if (has_bug(CONSTRUCTOR_CRASHES))
        abort();
    if (has_bug(CONSTRUCTOR_EXITS))
        exit(3);
}
#endif

static cl_int CL_API_CALL get_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                                      cl_device_id *devices, cl_uint *count) {
    hang();
    return below.clGetDeviceIDs(platform, type, room, devices, count);
}

static cl_context CL_API_CALL create_context(const cl_context_properties *properties,
                                             cl_uint count, const cl_device_id *devices,
                                             void(CL_CALLBACK *notify)(const char *, const void *,
                                                                       size_t, void *),
                                             void *user_data, cl_int *errcode_ret) {
    hang();
    return below.clCreateContext(properties, count, devices, notify, user_data, errcode_ret);
}

static cl_int CL_API_CALL release_mem(cl_mem mem) {
    hang();
    return below.clReleaseMemObject(mem);
}

void patch_hangs(cl_icd_dispatch *live) {
    below = *live;
    if (has_bug(DEVICES_HANG))
        live->clGetDeviceIDs = get_devices;
    if (has_bug(CONTEXT_HANGS))
        live->clCreateContext = create_context;
    if (has_bug(RELEASE_HANGS))
        live->clReleaseMemObject = release_mem;
}
