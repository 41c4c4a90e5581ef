/* cl_khr_dx9_media_sharing. Each system's surfaces.c reaches the pixels. */
#include "quirk.h"

static const struct graphics_api dx9_api = {
    .acquire_command = CL_COMMAND_ACQUIRE_DX9_MEDIA_SURFACES_KHR,
    .release_command = CL_COMMAND_RELEASE_DX9_MEDIA_SURFACES_KHR,
    .not_shared = CL_INVALID_MEM_OBJECT,
    .already_acquired = CL_DX9_MEDIA_SURFACE_ALREADY_ACQUIRED_KHR,
    .not_acquired = CL_DX9_MEDIA_SURFACE_NOT_ACQUIRED_KHR,
    .copy_in = copy_from_surface,
    .copy_out = copy_to_surface,
    .count = count_surface,
};

/* The stale-address bug: a list of wrapped surfaces, by plane, that nothing ever leaves. */
static bool was_ever_wrapped(void *surface, cl_uint plane) {
    static struct table wrapped[3];
    if (table_get(&wrapped[plane], surface))
        return true;
    table_put(&wrapped[plane], surface, surface);
    return false;
}

static cl_mem CL_API_CALL create_from_surface(cl_context context, cl_mem_flags flags,
                                              cl_dx9_media_adapter_type_khr adapter_type,
                                              void *surface_info, cl_uint plane,
                                              cl_int *errcode_ret) {
    if (has_bug(DX9_ADAPTER_CRASH) && adapter_type == CL_ADAPTER_D3D9_KHR)
        crash();
    cl_context_properties property =
        CL_CONTEXT_ADAPTER_D3D9_KHR + (adapter_type - CL_ADAPTER_D3D9_KHR);
    if (adapter_type < CL_ADAPTER_D3D9_KHR || adapter_type > CL_ADAPTER_DXVA_KHR ||
        !context_has_property(context, property))
        return fail(CL_INVALID_OPERATION, errcode_ret);
    const struct surface_info *info = surface_info;
    if (!info || !info->resource || has_bug(REFUSE_RESOURCES))
        return fail(CL_INVALID_DX9_MEDIA_SURFACE_KHR, errcode_ret);

    struct shared object = {.api = &dx9_api,
                            .flags = flags,
                            .image_type = CL_MEM_OBJECT_IMAGE2D,
                            .dx9 = {.adapter_type = adapter_type, .info = *info, .plane = plane}};
    cl_image_format format;
    if (!describe_plane(&object, &format))
        return fail(CL_INVALID_VALUE, errcode_ret);
    if (has_bug(STALE_ADDRESS) && was_ever_wrapped(info->resource, plane))
        return fail(INVALID_D3D9_RESOURCE_AMD, errcode_ret);
    return share(context, &object, &format, errcode_ret);
}

static cl_int CL_API_CALL get_devices(cl_platform_id platform, cl_uint adapter_count,
                                      cl_dx9_media_adapter_type_khr *types, void *adapters,
                                      cl_dx9_media_adapter_set_khr set, cl_uint room,
                                      cl_device_id *devices, cl_uint *count) {
    if (!adapter_count || !types || !adapters ||
        (set != CL_PREFERRED_DEVICES_FOR_DX9_MEDIA_ADAPTER_KHR &&
         set != CL_ALL_DEVICES_FOR_DX9_MEDIA_ADAPTER_KHR))
        return CL_INVALID_VALUE;
    if (has_bug(D3D_NO_DEVICE))
        return CL_DEVICE_NOT_FOUND;
    return real.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, devices, count);
}

static cl_int CL_API_CALL acquire(cl_command_queue queue, cl_uint count, const cl_mem *mems,
                                  cl_uint wait_count, const cl_event *waits, cl_event *event) {
    return set_acquired(&dx9_api, true, queue, count, mems, wait_count, waits, event);
}

static cl_int CL_API_CALL release(cl_command_queue queue, cl_uint count, const cl_mem *mems,
                                  cl_uint wait_count, const cl_event *waits, cl_event *event) {
    return set_acquired(&dx9_api, false, queue, count, mems, wait_count, waits, event);
}

static cl_int CL_API_CALL get_mem_info(cl_mem mem, cl_mem_info name, size_t room, void *out,
                                       size_t *size_ret) {
    if (name != CL_MEM_DX9_MEDIA_ADAPTER_TYPE_KHR && name != CL_MEM_DX9_MEDIA_SURFACE_INFO_KHR)
        return real.clGetMemObjectInfo(mem, name, room, out, size_ret);
    const struct shared *object = find_shared(mem, &dx9_api);
    if (!object)
        return CL_INVALID_DX9_MEDIA_SURFACE_KHR;
    if (name == CL_MEM_DX9_MEDIA_SURFACE_INFO_KHR)
        return answer(&object->dx9.info, sizeof object->dx9.info, room, out, size_ret);
    return answer(&object->dx9.adapter_type, sizeof object->dx9.adapter_type, room, out, size_ret);
}

static cl_int CL_API_CALL get_image_info(cl_mem image, cl_image_info name, size_t room, void *out,
                                         size_t *size_ret) {
    if (name != CL_IMAGE_DX9_MEDIA_PLANE_KHR)
        return real.clGetImageInfo(image, name, room, out, size_ret);
    const struct shared *object = find_shared(image, &dx9_api);
    if (!object)
        return CL_INVALID_DX9_MEDIA_SURFACE_KHR;
    return answer(&object->dx9.plane, sizeof object->dx9.plane, room, out, size_ret);
}

void *dx9_extension_function(const char *name) {
    if (strcmp(name, "clGetDeviceIDsFromDX9MediaAdapterKHR") == 0)
        return get_devices;
    if (strcmp(name, "clCreateFromDX9MediaSurfaceKHR") == 0)
        return create_from_surface;
    if (strcmp(name, "clEnqueueAcquireDX9MediaSurfacesKHR") == 0)
        return acquire;
    if (strcmp(name, "clEnqueueReleaseDX9MediaSurfacesKHR") == 0)
        return release;
    return NULL;
}

void patch_dx9(cl_icd_dispatch *live) {
    live->clGetDeviceIDsFromDX9MediaAdapterKHR = get_devices;
    live->clCreateFromDX9MediaSurfaceKHR = create_from_surface;
    live->clEnqueueAcquireDX9MediaSurfacesKHR = acquire;
    live->clEnqueueReleaseDX9MediaSurfacesKHR = release;
    live->clGetMemObjectInfo = get_mem_info;
    live->clGetImageInfo = get_image_info;
}
