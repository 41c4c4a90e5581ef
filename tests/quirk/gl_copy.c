/* Moves data between GL objects and their OpenCL mirrors, through OpenGL 4.5.
 *
 * GL can be called only on the program's GL thread, and a release must not block. So released
 * data waits in host memory until that thread next waits or polls. */
#include "quirk.h"

#define GL_GLEXT_PROTOTYPES
#include <GL/glcorearb.h>

#define GL(function) ((__typeof__(&function))gl_function(#function))

static const struct texture_format {
    GLint internal;
    GLenum format, type;
    size_t pixel_size;
    cl_image_format image;
} formats[] = {
    {GL_RGBA, GL_RGBA, GL_UNSIGNED_BYTE, 4, {CL_RGBA, CL_UNORM_INT8}},
    {GL_RGBA8, GL_RGBA, GL_UNSIGNED_BYTE, 4, {CL_RGBA, CL_UNORM_INT8}},
    {GL_RGBA16F, GL_RGBA, GL_HALF_FLOAT, 8, {CL_RGBA, CL_HALF_FLOAT}},
    {GL_RGBA32F, GL_RGBA, GL_FLOAT, 16, {CL_RGBA, CL_FLOAT}},
    {GL_R32F, GL_RED, GL_FLOAT, 4, {CL_R, CL_FLOAT}},
};

struct delivery {
    struct shared object;
    void *bytes;
    cl_event read;
    struct delivery *next;
};

static _Thread_local struct delivery *deliveries;
static const size_t origin[3];

bool describe_gl_buffer(struct shared *object) {
    GLint64 size = 0;
    if (GL(glIsBuffer)(object->gl.name))
        GL(glGetNamedBufferParameteri64v)(object->gl.name, GL_BUFFER_SIZE, &size);
    object->region[0] = object->gl.size = size;
    return size > 0;
}

static GLint level_parameter(const struct shared *object, GLenum name) {
    GLint value = 0;
    GL(glGetTextureLevelParameteriv)(object->gl.name, object->gl.level, name, &value);
    return value;
}

bool describe_gl_texture(struct shared *object, cl_image_format *format) {
    if ((object->gl.target != GL_TEXTURE_2D && object->gl.target != GL_TEXTURE_RECTANGLE) ||
        !GL(glIsTexture)(object->gl.name))
        return false;
    GLint internal = level_parameter(object, GL_TEXTURE_INTERNAL_FORMAT);
    for (const struct texture_format *known = formats; known < formats + COUNT(formats); known++) {
        if (known->internal != internal)
            continue;
        *format = known->image;
        object->region[0] = level_parameter(object, GL_TEXTURE_WIDTH);
        object->region[1] = level_parameter(object, GL_TEXTURE_HEIGHT);
        object->region[2] = 1;
        object->gl.format = known->format;
        object->gl.type = known->type;
        object->gl.size = object->region[0] * object->region[1] * known->pixel_size;
        return object->gl.size > 0;
    }
    return false;
}

/* The state that decides where GL finds pixels: settings for glPixelStorei, then two bindings. */
static const GLenum pixel_settings[] = {
    GL_PACK_ALIGNMENT,   GL_UNPACK_ALIGNMENT,   GL_PACK_ROW_LENGTH, GL_UNPACK_ROW_LENGTH,
    GL_PACK_SKIP_PIXELS, GL_UNPACK_SKIP_PIXELS, GL_PACK_SKIP_ROWS,  GL_UNPACK_SKIP_ROWS,
};
struct pixel_state {
    GLint settings[COUNT(pixel_settings)], pack_buffer, unpack_buffer;
};
static const struct pixel_state tightly_packed = {.settings = {1, 1}};

static struct pixel_state swap_pixel_state(struct pixel_state wanted) {
    struct pixel_state old;
    for (size_t i = 0; i < COUNT(pixel_settings); i++) {
        GL(glGetIntegerv)(pixel_settings[i], &old.settings[i]);
        GL(glPixelStorei)(pixel_settings[i], wanted.settings[i]);
    }
    GL(glGetIntegerv)(GL_PIXEL_PACK_BUFFER_BINDING, &old.pack_buffer);
    GL(glGetIntegerv)(GL_PIXEL_UNPACK_BUFFER_BINDING, &old.unpack_buffer);
    GL(glBindBuffer)(GL_PIXEL_PACK_BUFFER, wanted.pack_buffer);
    GL(glBindBuffer)(GL_PIXEL_UNPACK_BUFFER, wanted.unpack_buffer);
    return old;
}

static void read_gl(const struct shared *object, void *bytes) {
    if (!object->gl.target) {
        GL(glGetNamedBufferSubData)(object->gl.name, 0, object->gl.size, bytes);
        return;
    }
    struct pixel_state programs = swap_pixel_state(tightly_packed);
    GL(glGetTextureImage)(object->gl.name, object->gl.level, object->gl.format, object->gl.type,
                          object->gl.size, bytes);
    swap_pixel_state(programs);
}

static void write_gl(const struct shared *object, const void *bytes) {
    if (!object->gl.target) {
        GL(glNamedBufferSubData)(object->gl.name, 0, object->gl.size, bytes);
        return;
    }
    struct pixel_state programs = swap_pixel_state(tightly_packed);
    GL(glTextureSubImage2D)(object->gl.name, object->gl.level, 0, 0, object->region[0],
                            object->region[1], object->gl.format, object->gl.type, bytes);
    swap_pixel_state(programs);
}

void deliver_to_gl(void) {
    for (struct delivery **link = &deliveries; *link;) {
        struct delivery *delivery = *link;
        cl_int status = event_status(delivery->read);
        if (status > CL_COMPLETE) {
            link = &delivery->next;
            continue;
        }
        if (status == CL_COMPLETE)
            write_gl(&delivery->object, delivery->bytes);
        *link = delivery->next;
        real.clReleaseEvent(delivery->read);
        free(delivery->bytes);
        free(delivery);
    }
}

static cl_int copy_in(cl_command_queue queue, const struct shared *object, cl_event *last) {
    for (struct delivery *delivery = deliveries; delivery; delivery = delivery->next)
        if (delivery->object.mem == object->mem)
            return CL_SUCCESS; /* The mirror is newer than the GL object. */

    void *bytes = allocate(object->gl.size);
    read_gl(object, bytes);
    cl_int error = upload(queue, object, bytes, object->gl.size, last);
    free(bytes);
    return error;
}

static cl_int copy_out(cl_command_queue queue, const struct shared *object, cl_event *last) {
    /* On the wrong adapter every call succeeds, and nothing reaches GL. */
    if ((object->flags & CL_MEM_READ_ONLY) || has_bug(GL_NO_DEVICE) || has_bug(GL_WRONG_DEVICE))
        return CL_SUCCESS;

    struct delivery delivery = {.object = *object, .bytes = allocate(object->gl.size)};
    cl_int error =
        object->gl.target
            ? real.clEnqueueReadImage(queue, object->mem, CL_FALSE, origin, object->region, 0, 0,
                                      delivery.bytes, 1, last, &delivery.read)
            : real.clEnqueueReadBuffer(queue, object->mem, CL_FALSE, 0, object->gl.size,
                                       delivery.bytes, 1, last, &delivery.read);
    if (error) {
        free(delivery.bytes);
        return error;
    }
    real.clRetainEvent(delivery.read);
    advance(last, delivery.read);
    struct delivery **end = &deliveries;
    while (*end)
        end = &(*end)->next;
    *end = duplicate(&delivery, sizeof delivery);
    return CL_SUCCESS;
}

/* GL sharing has no error for a second acquire or release. */
const struct graphics_api gl_api = {
    .acquire_command = CL_COMMAND_ACQUIRE_GL_OBJECTS,
    .release_command = CL_COMMAND_RELEASE_GL_OBJECTS,
    .not_shared = CL_INVALID_GL_OBJECT,
    .copy_in = copy_in,
    .copy_out = copy_out,
};
