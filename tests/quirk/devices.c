/* What the platform and its devices say about themselves. */
#include "quirk.h"

static const cl_name_version added[] = {
    {CL_MAKE_VERSION(1, 0, 0), "cl_khr_device_uuid"},
    {CL_MAKE_VERSION(1, 0, 0), "cl_khr_gl_sharing"},
#ifdef _WIN32
    {CL_MAKE_VERSION(1, 0, 0), "cl_khr_d3d10_sharing"},
    {CL_MAKE_VERSION(1, 0, 0), "cl_khr_d3d11_sharing"},
#endif
    {CL_MAKE_VERSION(1, 0, 0), "cl_khr_dx9_media_sharing"},
};

static const cl_name_version more[] = {
    {CL_MAKE_VERSION(1, 0, 0), "cl_khr_external_memory"},
    {CL_MAKE_VERSION(1, 0, 0), "cl_amd_copy_buffer_p2p"},
};

static const cl_name_version mipmaps = {CL_MAKE_VERSION(1, 0, 0), "cl_khr_mipmap_image"};
static const cl_name_version usm = {CL_MAKE_VERSION(1, 0, 0), "cl_intel_unified_shared_memory"};

/* Gives the list's new size. */
static size_t append(char *list, size_t size, bool is_text, const cl_name_version *extensions,
                     size_t count) {
    if (!is_text) {
        memcpy(list + size, extensions, count * sizeof *extensions);
        return size + count * sizeof *extensions;
    }
    for (size_t i = 0; i < count; i++)
        strcat(strcat(list, " "), extensions[i].name);
    return strlen(list) + 1;
}

static bool poses_as_gpu(void) {
    return has_bug(GL_WRONG_DEVICE) || has_bug(D3D_WRONG_DEVICE);
}

static cl_int real_info(cl_platform_id platform, cl_device_id device, cl_uint name, size_t room,
                        void *out, size_t *size_ret) {
    return device ? real.clGetDeviceInfo(device, name, room, out, size_ret)
                  : real.clGetPlatformInfo(platform, name, room, out, size_ret);
}

/* The real extensions of the device, or else of the platform, followed by the added ones. */
static cl_int list_extensions(cl_platform_id platform, cl_device_id device, cl_uint name,
                              size_t room, void *out, size_t *size_ret) {
    size_t size;
    cl_int error = real_info(platform, device, name, 0, NULL, &size);
    if (error)
        return error;
    char *list = allocate(size + sizeof added + sizeof more + sizeof mipmaps + sizeof usm);
    real_info(platform, device, name, size, list, NULL);

    const cl_name_version *first = added + !has_bug(D3D_WRONG_DEVICE);
    size_t count = added + COUNT(added) - has_bug(DX9_UNADVERTISED) - first;
    if (has_bug(NO_SHARING))
        count = 0;
    bool is_text = name == CL_PLATFORM_EXTENSIONS || name == CL_DEVICE_EXTENSIONS;
    size = append(list, size, is_text, first, count);
    size = append(list, size, is_text, more, has_bug(MORE_EXTENSIONS) ? COUNT(more) : 0);
    size = append(list, size, is_text, &mipmaps, has_bug(MIPMAPS));
    size = append(list, size, is_text, &usm, has_bug(USM) || has_bug(USM_MIGRATES));
    error = answer(list, size, room, out, size_ret);
    free(list);
    return error;
}

static cl_int CL_API_CALL get_platform_info(cl_platform_id platform, cl_platform_info name,
                                            size_t room, void *out, size_t *size_ret) {
    if (name == CL_PLATFORM_EXTENSIONS || name == CL_PLATFORM_EXTENSIONS_WITH_VERSION)
        return list_extensions(platform, NULL, name, room, out, size_ret);
    return real.clGetPlatformInfo(platform, name, room, out, size_ret);
}

static cl_int CL_API_CALL get_device_info(cl_device_id device, cl_device_info name, size_t room,
                                          void *out, size_t *size_ret) {
    static const char model[] = "Simulated Radeon", vendor[] = "Advanced Micro Devices, Inc.";
    static const cl_uint vendor_id = 0x1002;
    static const cl_bool has_luid = CL_TRUE;
    static const cl_uchar luid[CL_LUID_SIZE_KHR] = {0xde, 0xc0, 0xad, 0x0b};
    static const cl_device_type type = CL_DEVICE_TYPE_GPU;

    if (name == CL_DEVICE_EXTENSIONS || name == CL_DEVICE_EXTENSIONS_WITH_VERSION)
        return list_extensions(NULL, device, name, room, out, size_ret);
    if (poses_as_gpu()) {
        switch (name) {
        case CL_DEVICE_NAME:
            return answer(model, sizeof model, room, out, size_ret);
        case CL_DEVICE_VENDOR:
            return answer(vendor, sizeof vendor, room, out, size_ret);
        case CL_DEVICE_VENDOR_ID:
            return answer(&vendor_id, sizeof vendor_id, room, out, size_ret);
        case CL_DEVICE_LUID_VALID_KHR:
            return answer(&has_luid, sizeof has_luid, room, out, size_ret);
        case CL_DEVICE_LUID_KHR:
            return answer(luid, sizeof luid, room, out, size_ret);
        case CL_DEVICE_TYPE:
            return answer(&type, sizeof type, room, out, size_ret);
        }
    }
    return real.clGetDeviceInfo(device, name, room, out, size_ret);
}

/* A device that poses as a GPU must also be found as one. */
cl_device_type real_device_type(cl_device_type type) {
    return poses_as_gpu() && (type & CL_DEVICE_TYPE_GPU) ? CL_DEVICE_TYPE_ALL : type;
}

static cl_int CL_API_CALL get_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                                      cl_device_id *devices, cl_uint *count) {
    return real.clGetDeviceIDs(platform, real_device_type(type), room, devices, count);
}

void patch_devices(cl_icd_dispatch *live) {
    live->clGetPlatformInfo = get_platform_info;
    live->clGetDeviceInfo = get_device_info;
    live->clGetDeviceIDs = get_devices;
}
