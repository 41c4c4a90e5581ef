/* The entry point: loads the real driver and takes over its dispatch table. */
#include "quirk.h"

cl_icd_dispatch real;

static cl_platform_id platform;
static cl_api_clGetPlatformInfo own_get_platform_info;

static void *CL_API_CALL get_address(const char *name);

static void *CL_API_CALL get_address_for_platform(cl_platform_id asked, const char *name) {
    return asked == platform ? get_address(name) : NULL;
}

static bool is_opencl_3(void) {
    char version[1024] = "";
    real.clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof version, version, NULL);
    return strncmp(version, "OpenCL 3", strlen("OpenCL 3")) == 0;
}

static void patch_sharing(cl_icd_dispatch *live) {
    patch_dx9(live);
    patch_gl(live);
#ifdef _WIN32
    patch_D3D10(live);
    patch_D3D11(live);
#endif
}

static void start(void) {
    read_bugs();
    if (has_bug(LOAD_HANGS))
        hang();
    stay_loaded(); /* The real driver's table is about to point here. */

    platform = open_real_driver(getenv("QUIRK_DRIVER"));
    cl_icd_dispatch *live = *(cl_icd_dispatch **)platform;
    keep_events(live);
    real = *live;
    live->clGetExtensionFunctionAddress = get_address;
    live->clGetExtensionFunctionAddressForPlatform = get_address_for_platform;
    patch_contexts(live);
    patch_devices(live);
    patch_events(live);
    if (!has_bug(NO_SHARING))
        patch_sharing(live);
    patch_images(live, is_opencl_3());
    patch_kernels(live);
    patch_maps(live);
    patch_shared(live);
    patch_transfers(live);
    patch_unforgiving(live);
    patch_hangs(live);
    patch_refusals(live);
#ifndef _WIN32
    patch_usm(live);
    add_one_shot_handler();
#endif
    patch_mipmaps(live);
    patch_external_memory(live);
    own_get_platform_info = live->clGetPlatformInfo;
}

static cl_int CL_API_CALL get_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    if (platforms ? room == 0 : !count)
        return CL_INVALID_VALUE;
    if (platforms)
        *platforms = platform;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

static void *CL_API_CALL get_address(const char *name) {
    if (!name)
        return NULL;
    if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0)
        return get_platforms;
    if (strcmp(name, "clGetPlatformInfo") == 0)
        return own_get_platform_info;
#ifndef _WIN32
    if (usm_extension_function(name))
        return usm_extension_function(name);
#endif
    /* A cl_khr_icd 2.0 loader would build a table of its own, without the bugs. */
    if (strncmp(name, "clIcd", strlen("clIcd")) == 0)
        return NULL;
    void *function = more_extension_function(name);
    if (function)
        return function;
    function = dx9_extension_function(name);
    if (!function)
        function = gl_extension_function(name);
    if (function && !has_bug(NO_SHARING))
        return function;
    return real.clGetExtensionFunctionAddressForPlatform(platform, name);
}

EXPORT void *CL_API_CALL clGetExtensionFunctionAddress(const char *name) {
    run_once(start);
    return get_address(name);
}
