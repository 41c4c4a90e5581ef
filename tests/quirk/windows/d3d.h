/* cl_khr_d3d10_sharing or cl_khr_d3d11_sharing, as D3D says. */
#include "../quirk.h"

#include "resources.h"

static cl_icd_dispatch below;

static void count_resource(const struct shared *object, bool takes) {
    Resource *resource = object->d3d.resource;
    takes ? COM(resource, AddRef) : COM(resource, Release);
}

static const struct graphics_api api = {
    .acquire_command = NAMED(CL_COMMAND_ACQUIRE_, _OBJECTS_KHR),
    .release_command = NAMED(CL_COMMAND_RELEASE_, _OBJECTS_KHR),
    .not_shared = CL_INVALID_MEM_OBJECT,
    .already_acquired = NAMED(CL_, _RESOURCE_ALREADY_ACQUIRED_KHR),
    .not_acquired = NAMED(CL_, _RESOURCE_NOT_ACQUIRED_KHR),
    .copy_in = copy_from_direct3d,
    .copy_out = copy_to_direct3d,
    .count = count_resource,
};

static bool move(const struct shared *object, bool writes, void *bytes) {
    return move_resource(object->d3d.resource, object->d3d.index, writes ? WRITE : READ, bytes);
}

static cl_mem wrap(cl_context context, cl_mem_flags flags, void *resource, unsigned dimension,
                   UINT index, cl_int *errcode_ret) {
    if (!context_has_property(context, NAMED(CL_CONTEXT_, _DEVICE_KHR)))
        return fail(CL_INVALID_CONTEXT, errcode_ret);
    if (!resource || has_bug(REFUSE_RESOURCES) || dimension_of(resource) != dimension)
        return fail(NAMED(CL_INVALID_, _RESOURCE_KHR), errcode_ret);
    struct extent extent = measure_resource(resource, index);
    if (!extent.size)
        return fail(CL_INVALID_VALUE, errcode_ret);
    struct shared object = {
        .api = &api,
        .flags = flags,
        .image_type = dimension == TEXTURE2D   ? CL_MEM_OBJECT_IMAGE2D
                      : dimension == TEXTURE3D ? CL_MEM_OBJECT_IMAGE3D
                                               : 0,
        .d3d = {.resource = resource, .index = index, .size = extent.size, .move = move}};
    memcpy(object.region, extent.region, sizeof extent.region);
    return share(context, &object, &extent.format, errcode_ret);
}

static cl_mem CL_API_CALL from_buffer(cl_context context, cl_mem_flags flags, Buffer *buffer,
                                      cl_int *errcode_ret) {
    return wrap(context, flags, buffer, BUFFER, 0, errcode_ret);
}

static cl_mem CL_API_CALL from_2d(cl_context context, cl_mem_flags flags, Texture2D *texture,
                                  UINT index, cl_int *errcode_ret) {
    return wrap(context, flags, texture, TEXTURE2D, index, errcode_ret);
}

static cl_mem CL_API_CALL from_3d(cl_context context, cl_mem_flags flags, Texture3D *texture,
                                  UINT index, cl_int *errcode_ret) {
    return wrap(context, flags, texture, TEXTURE3D, index, errcode_ret);
}

static cl_int CL_API_CALL get_devices(cl_platform_id platform, cl_uint source, void *object,
                                      cl_uint set, cl_uint room, cl_device_id *devices,
                                      cl_uint *count) {
    if (source - NAMED(CL_, _DEVICE_KHR) > 1 || set - NAMED(CL_PREFERRED_DEVICES_FOR_, _KHR) > 1)
        return CL_INVALID_VALUE;
    if (!object || has_bug(D3D_NO_DEVICE))
        return CL_DEVICE_NOT_FOUND;
    return real.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, devices, count);
}

static cl_int CL_API_CALL acquire(cl_command_queue queue, cl_uint count, const cl_mem *mems,
                                  cl_uint wait_count, const cl_event *waits, cl_event *event) {
    return set_acquired(&api, true, queue, count, mems, wait_count, waits, event);
}

static cl_int CL_API_CALL release(cl_command_queue queue, cl_uint count, const cl_mem *mems,
                                  cl_uint wait_count, const cl_event *waits, cl_event *event) {
    return set_acquired(&api, false, queue, count, mems, wait_count, waits, event);
}

static cl_int CL_API_CALL get_mem_info(cl_mem mem, cl_mem_info name, size_t room, void *out,
                                       size_t *size_ret) {
    if (name != NAMED(CL_MEM_, _RESOURCE_KHR))
        return below.clGetMemObjectInfo(mem, name, room, out, size_ret);
    const struct shared *object = find_shared(mem, &api);
    return object ? answer(&object->d3d.resource, sizeof(void *), room, out, size_ret)
                  : NAMED(CL_INVALID_, _RESOURCE_KHR);
}

static cl_int CL_API_CALL get_image_info(cl_mem image, cl_image_info name, size_t room, void *out,
                                         size_t *size_ret) {
    if (name != NAMED(CL_IMAGE_, _SUBRESOURCE_KHR))
        return below.clGetImageInfo(image, name, room, out, size_ret);
    const struct shared *object = find_shared(image, &api);
    return object ? answer(&object->d3d.index, sizeof object->d3d.index, room, out, size_ret)
                  : NAMED(CL_INVALID_, _RESOURCE_KHR);
}

void NAMED(patch_, )(cl_icd_dispatch *live) {
    below = *live;
    live->NAMED(clGetDeviceIDsFrom, KHR) = get_devices;
    live->NAMED(clCreateFrom, BufferKHR) = from_buffer;
    live->NAMED(clCreateFrom, Texture2DKHR) = from_2d;
    live->NAMED(clCreateFrom, Texture3DKHR) = from_3d;
    live->NAMED(clEnqueueAcquire, ObjectsKHR) = acquire;
    live->NAMED(clEnqueueRelease, ObjectsKHR) = release;
    live->clGetMemObjectInfo = get_mem_info;
    live->clGetImageInfo = get_image_info;
}
