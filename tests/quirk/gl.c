/* The functions of cl_khr_gl_sharing, for buffers and for 2D and rectangle textures. */
#include "quirk.h"

static cl_int CL_API_CALL get_context_info(const cl_context_properties *properties,
                                           cl_gl_context_info name, size_t room, void *out,
                                           size_t *size_ret) {
    if (name != CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR && name != CL_DEVICES_FOR_GL_CONTEXT_KHR)
        return CL_INVALID_VALUE;
    cl_platform_id platform = NULL;
    bool has_gl = false;
    for (; properties && *properties; properties += 2) {
        if (*properties == CL_CONTEXT_PLATFORM)
            platform = (cl_platform_id)properties[1];
        has_gl |= *properties == CL_GL_CONTEXT_KHR && properties[1];
    }
    if (!has_gl)
        return CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR;
    cl_device_id device;
    cl_int error = real.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    if (error)
        return error;
    return answer(&device, has_bug(GL_NO_DEVICE) ? 0 : sizeof device, room, out, size_ret);
}

static cl_mem CL_API_CALL create_from_buffer(cl_context context, cl_mem_flags flags,
                                             cl_GLuint name, cl_int *errcode_ret) {
    if (!context_has_property(context, CL_GL_CONTEXT_KHR))
        return fail(CL_INVALID_CONTEXT, errcode_ret);
    struct shared object = {.api = &gl_api, .flags = flags, .gl = {.name = name}};
    if (!describe_gl_buffer(&object))
        return fail(CL_INVALID_GL_OBJECT, errcode_ret);
    return share(context, &object, NULL, errcode_ret);
}

static cl_mem CL_API_CALL create_from_texture(cl_context context, cl_mem_flags flags,
                                              cl_GLenum target, cl_GLint level, cl_GLuint name,
                                              cl_int *errcode_ret) {
    if (!context_has_property(context, CL_GL_CONTEXT_KHR))
        return fail(CL_INVALID_CONTEXT, errcode_ret);
    struct shared object = {.api = &gl_api,
                            .flags = flags,
                            .image_type = CL_MEM_OBJECT_IMAGE2D,
                            .gl = {.name = name, .target = target, .level = level}};
    cl_image_format format;
    if (!describe_gl_texture(&object, &format))
        return fail(CL_INVALID_GL_OBJECT, errcode_ret);
    return share(context, &object, &format, errcode_ret);
}

/* PoCL's own version of this function ends the process. */
static cl_mem CL_API_CALL refuse_renderbuffer(cl_context context, cl_mem_flags flags,
                                              cl_GLuint name, cl_int *errcode_ret) {
    (void)context, (void)flags, (void)name;
    return fail(CL_INVALID_OPERATION, errcode_ret);
}

static cl_int CL_API_CALL get_object_info(cl_mem mem, cl_gl_object_type *type, cl_GLuint *name) {
    const struct shared *object = find_shared(mem, &gl_api);
    if (!object)
        return CL_INVALID_GL_OBJECT;
    if (type)
        *type = object->gl.target ? CL_GL_OBJECT_TEXTURE2D : CL_GL_OBJECT_BUFFER;
    if (name)
        *name = object->gl.name;
    return CL_SUCCESS;
}

static cl_int CL_API_CALL get_texture_info(cl_mem mem, cl_gl_texture_info name, size_t room,
                                           void *out, size_t *size_ret) {
    const struct shared *object = find_shared(mem, &gl_api);
    if (!object || !object->gl.target)
        return CL_INVALID_GL_OBJECT;
    if (name == CL_GL_TEXTURE_TARGET)
        return answer(&object->gl.target, sizeof object->gl.target, room, out, size_ret);
    if (name == CL_GL_MIPMAP_LEVEL)
        return answer(&object->gl.level, sizeof object->gl.level, room, out, size_ret);
    return CL_INVALID_VALUE;
}

static cl_int CL_API_CALL acquire(cl_command_queue queue, cl_uint count, const cl_mem *mems,
                                  cl_uint wait_count, const cl_event *waits, cl_event *event) {
    return set_acquired(&gl_api, true, queue, count, mems, wait_count, waits, event);
}

static cl_int CL_API_CALL release(cl_command_queue queue, cl_uint count, const cl_mem *mems,
                                  cl_uint wait_count, const cl_event *waits, cl_event *event) {
    return set_acquired(&gl_api, false, queue, count, mems, wait_count, waits, event);
}

void *gl_extension_function(const char *name) {
    return strcmp(name, "clGetGLContextInfoKHR") == 0 ? (void *)get_context_info : NULL;
}

void patch_gl(cl_icd_dispatch *live) {
    live->clGetGLContextInfoKHR = get_context_info;
    live->clCreateFromGLBuffer = create_from_buffer;
    live->clCreateFromGLTexture = create_from_texture;
    live->clCreateFromGLTexture2D = create_from_texture;
    live->clCreateFromGLTexture3D = create_from_texture;
    live->clCreateFromGLRenderbuffer = refuse_renderbuffer;
    live->clGetGLObjectInfo = get_object_info;
    live->clGetGLTextureInfo = get_texture_info;
    live->clEnqueueAcquireGLObjects = acquire;
    live->clEnqueueReleaseGLObjects = release;
}
