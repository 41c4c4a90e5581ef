/* Everything that a program may expect of cl_khr_gl_sharing, whatever made its context. */
#include "../gl.h"
#include "../image.h"

/* Odd, so that rows meet no alignment. */
enum { W = 37, H = 11, D = 3, MOST = W * H * D * 16 };

static bool is_core;

/* State that would spoil a careless copy, and that a careless copy would spoil. */

static const GLenum stores[] = {
    GL_PACK_ROW_LENGTH,    GL_PACK_SKIP_ROWS,      GL_PACK_SKIP_PIXELS,   GL_PACK_SKIP_IMAGES,
    GL_PACK_IMAGE_HEIGHT,  GL_PACK_SWAP_BYTES,     GL_UNPACK_ROW_LENGTH,  GL_UNPACK_SKIP_ROWS,
    GL_UNPACK_SKIP_PIXELS, GL_UNPACK_IMAGE_HEIGHT, GL_UNPACK_SKIP_IMAGES, GL_UNPACK_SWAP_BYTES};
static const GLenum buffer_targets[] = {GL_PIXEL_PACK_BUFFER, GL_PIXEL_UNPACK_BUFFER,
                                        GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, GL_ARRAY_BUFFER};
static const GLenum texture_targets[] = {
    GL_TEXTURE_1D,        GL_TEXTURE_2D,       GL_TEXTURE_3D,      GL_TEXTURE_1D_ARRAY,
    GL_TEXTURE_RECTANGLE, GL_TEXTURE_2D_ARRAY, GL_TEXTURE_CUBE_MAP};
static const GLenum bindings[] = {
    GL_PIXEL_PACK_BUFFER_BINDING, GL_PIXEL_UNPACK_BUFFER_BINDING, GL_COPY_READ_BUFFER,
    GL_COPY_WRITE_BUFFER,         GL_ARRAY_BUFFER_BINDING,        GL_TEXTURE_BINDING_1D,
    GL_TEXTURE_BINDING_2D,        GL_TEXTURE_BINDING_3D,          GL_TEXTURE_BINDING_1D_ARRAY,
    GL_TEXTURE_BINDING_RECTANGLE, GL_TEXTURE_BINDING_2D_ARRAY,    GL_TEXTURE_BINDING_CUBE_MAP,
    GL_RENDERBUFFER_BINDING,      GL_READ_FRAMEBUFFER_BINDING,    GL_DRAW_FRAMEBUFFER_BINDING,
    GL_ACTIVE_TEXTURE,            GL_PACK_ALIGNMENT,              GL_UNPACK_ALIGNMENT,
    GL_SCISSOR_TEST};

#define COUNT(array) (sizeof array / sizeof *array)

struct state {
    GLfloat stores[COUNT(stores)], bindings[COUNT(bindings)], red_scale;
};

static struct state awkward;

static struct state gl_state(void) {
    struct state state = {0};
    for (size_t i = 0; i < COUNT(stores); i++)
        GL(GetFloatv)(stores[i], &state.stores[i]);
    for (size_t i = 0; i < COUNT(bindings); i++)
        GL(GetFloatv)(bindings[i], &state.bindings[i]);
    if (!is_core)
        GL(GetFloatv)(GL_RED_SCALE, &state.red_scale);
    return state;
}

static void set_state(bool is_awkward) {
    static GLuint buffer, textures[COUNT(texture_targets)], renderbuffer;
    if (!buffer) {
        GL(GenBuffers)(1, &buffer);
        GL(GenTextures)(COUNT(textures), textures);
        GL(GenRenderbuffers)(1, &renderbuffer);
    }
    for (size_t i = 0; i < COUNT(stores); i++)
        GL(PixelStorei)(stores[i], is_awkward ? 64 : 0);
    GL(PixelStorei)(GL_PACK_ALIGNMENT, is_awkward ? 8 : 1);
    GL(PixelStorei)(GL_UNPACK_ALIGNMENT, is_awkward ? 8 : 1);
    for (size_t i = 0; i < COUNT(buffer_targets); i++)
        GL(BindBuffer)(buffer_targets[i], is_awkward ? buffer : 0);
    GL(ActiveTexture)(is_awkward ? GL_TEXTURE3 : GL_TEXTURE0);
    for (size_t i = 0; i < COUNT(textures); i++)
        GL(BindTexture)(texture_targets[i], textures[i]);
    GL(BindRenderbuffer)(GL_RENDERBUFFER, renderbuffer);
    GL(Scissor)(0, 0, 1, 1);
    (is_awkward ? GL(Enable) : GL(Disable))(GL_SCISSOR_TEST);
    if (!is_core)
        GL(PixelTransferf)(GL_RED_SCALE, is_awkward ? 0.5 : 1);
}

static void require_no_gl_error(void) {
    GLenum error = GL(GetError)();
    REQUIRE(error == GL_NO_ERROR, "OpenGL error %#x", error);
}

static void leave_gl(void) {
    require_no_gl_error();
    set_state(true);
    awkward = gl_state();
    GL(Enable)(0); /* An error that the program has yet to read. */
    GL(Finish)();
}

static void return_to_gl(void) {
    REQUIRE(GL(GetError)() == GL_INVALID_ENUM, "the program's OpenGL error is gone");
    require_no_gl_error();
    struct state now = gl_state();
    REQUIRE(memcmp(&now, &awkward, sizeof now) == 0, "OpenGL's state has changed");
    set_state(false);
}

/* Objects */

struct object {
    const char *title;
    GLenum target, internal, format, type;
    size_t pixel, size[3];
    cl_gl_object_type kind;
    GLint level;
    GLuint name;
    cl_mem mem;
};

#define RGBA8 GL_RGBA8, GL_RGBA, GL_UNSIGNED_BYTE, 4
#define FLAT(title, ...) {title, __VA_ARGS__, {W, H, 1}, .kind = CL_GL_OBJECT_TEXTURE2D}
#define RENDERBUFFER(title, ...) \
    {title, GL_RENDERBUFFER, __VA_ARGS__, {W, H, 1}, .kind = CL_GL_OBJECT_RENDERBUFFER}

static const struct object objects[] = {
    FLAT("2D texture", GL_TEXTURE_2D, RGBA8),
    FLAT("rectangle", GL_TEXTURE_RECTANGLE, RGBA8),
    FLAT("unsized format", GL_TEXTURE_2D, GL_RGBA, GL_RGBA, GL_UNSIGNED_BYTE, 4),
    FLAT("one channel", GL_TEXTURE_2D, GL_R8, GL_RED, GL_UNSIGNED_BYTE, 1),
    FLAT("floats", GL_TEXTURE_2D, GL_RGBA32F, GL_RGBA, GL_FLOAT, 16),
    FLAT("halves", GL_TEXTURE_2D, GL_RGBA16F, GL_RGBA, GL_HALF_FLOAT, 8),
    FLAT("integers", GL_TEXTURE_2D, GL_RGBA16UI, GL_RGBA_INTEGER, GL_UNSIGNED_SHORT, 8),
    RENDERBUFFER("renderbuffer", RGBA8),
    RENDERBUFFER("integer renderbuffer", GL_RGBA32I, GL_RGBA_INTEGER, GL_INT, 16),
    {"mipmap level", GL_TEXTURE_2D, RGBA8, {W, H, 1}, CL_GL_OBJECT_TEXTURE2D, .level = 2},
    {"cube face", GL_TEXTURE_CUBE_MAP_NEGATIVE_Y, RGBA8, {H, H, 1}, .kind = CL_GL_OBJECT_TEXTURE2D},
    {"1D", GL_TEXTURE_1D, RGBA8, {W, 1, 1}, .kind = CL_GL_OBJECT_TEXTURE1D},
    {"1D array", GL_TEXTURE_1D_ARRAY, RGBA8, {W, H, 1}, .kind = CL_GL_OBJECT_TEXTURE1D_ARRAY},
    {"2D array", GL_TEXTURE_2D_ARRAY, RGBA8, {W, H, D}, .kind = CL_GL_OBJECT_TEXTURE2D_ARRAY},
    {"3D", GL_TEXTURE_3D, RGBA8, {W, H, D}, .kind = CL_GL_OBJECT_TEXTURE3D},
    {"buffer", GL_ARRAY_BUFFER, .pixel = 1, {MOST, 1, 1}, CL_GL_OBJECT_BUFFER},
    {"immutable buffer", GL_UNIFORM_BUFFER, .pixel = 1, {MOST, 1, 1}, CL_GL_OBJECT_BUFFER},
};

/* The `n`th picture. */
static const unsigned char *picture(int n) {
    static unsigned char *noise;
    if (!noise)
        noise = new_tame_noise(MOST + 256);
    return noise + 16 * n;
}

static size_t bytes_of(const struct object *o) {
    return o->pixel * o->size[0] * o->size[1] * o->size[2];
}

static void bind_texture(const struct object *o) {
    bool is_face = o->target == GL_TEXTURE_CUBE_MAP_NEGATIVE_Y;
    GL(BindTexture)(is_face ? GL_TEXTURE_CUBE_MAP : o->target, o->name);
}

static void draw_texture(const struct object *o, const void *data) {
    GLsizei w = o->size[0], h = o->size[1], d = o->size[2];
    bind_texture(o);
    if (o->target == GL_TEXTURE_1D)
        GL(TexImage1D)(o->target, o->level, o->internal, w, 0, o->format, o->type, data);
    else if (d == 1)
        GL(TexImage2D)(o->target, o->level, o->internal, w, h, 0, o->format, o->type, data);
    else
        GL(TexImage3D)(o->target, o->level, o->internal, w, h, d, 0, o->format, o->type, data);
}

/* Makes the OpenGL object, holding the first picture. */
static struct object new_object(struct object o) {
    set_state(false);
    if (o.kind == CL_GL_OBJECT_BUFFER) {
        GL(GenBuffers)(1, &o.name);
        GL(BindBuffer)(o.target, o.name);
        if (o.target == GL_ARRAY_BUFFER)
            GL(BufferData)(o.target, MOST, picture(0), GL_STATIC_DRAW);
        else
            GL(BufferStorage)(o.target, MOST, picture(0), 0);
    } else if (o.kind == CL_GL_OBJECT_RENDERBUFFER) {
        struct object source = o;
        source.target = GL_TEXTURE_2D;
        GL(GenTextures)(1, &source.name);
        draw_texture(&source, picture(0));
        GL(GenRenderbuffers)(1, &o.name);
        GL(BindRenderbuffer)(o.target, o.name);
        GL(RenderbufferStorage)(o.target, o.internal, W, H);
        GLuint frames[2];
        GL(GenFramebuffers)(2, frames);
        GL(BindFramebuffer)(GL_READ_FRAMEBUFFER, frames[0]);
        GL(BindFramebuffer)(GL_DRAW_FRAMEBUFFER, frames[1]);
        GL(FramebufferTexture)(GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, source.name, 0);
        GL(FramebufferRenderbuffer)(GL_DRAW_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, o.target, o.name);
        GL(BlitFramebuffer)(0, 0, W, H, 0, 0, W, H, GL_COLOR_BUFFER_BIT, GL_NEAREST);
        GL(BindFramebuffer)(GL_READ_FRAMEBUFFER, frames[1]);
    } else {
        GL(GenTextures)(1, &o.name);
        draw_texture(&o, picture(0));
    }
    return o;
}

static void require_in_gl(const struct object *o, const void *expected) {
    static unsigned char actual[MOST];
    if (o->kind == CL_GL_OBJECT_BUFFER) {
        GL(BindBuffer)(o->target, o->name);
        GL(GetBufferSubData)(o->target, 0, MOST, actual);
    } else if (o->kind == CL_GL_OBJECT_RENDERBUFFER) {
        GL(ReadPixels)(0, 0, W, H, o->format, o->type, actual);
    } else {
        bind_texture(o);
        GL(GetTexImage)(o->target, o->level, o->format, o->type, actual);
    }
    require_no_gl_error();
    REQUIRE(!memcmp(actual, expected, bytes_of(o)), "%s: OpenGL has the wrong bytes", o->title);
}

static void wrap(struct object *o, cl_mem_flags flags) {
    if (o->kind == CL_GL_OBJECT_BUFFER)
        o->mem = CREATE(clCreateFromGLBuffer, context, flags, o->name);
    else if (o->kind == CL_GL_OBJECT_RENDERBUFFER)
        o->mem = CREATE(clCreateFromGLRenderbuffer, context, flags, o->name);
    else
        o->mem = CREATE(clCreateFromGLTexture, context, flags, o->target, o->level, o->name);

    cl_gl_object_type kind;
    GLuint name;
    cl_mem_flags reported;
    CHECK(clGetGLObjectInfo(o->mem, &kind, &name));
    CHECK(clGetMemObjectInfo(o->mem, CL_MEM_FLAGS, sizeof reported, &reported, NULL));
    REQUIRE(kind == o->kind && name == o->name && reported == flags, "%s: wrong answers", o->title);
    GLenum target;
    GLint level;
    cl_int error = clGetGLTextureInfo(o->mem, CL_GL_TEXTURE_TARGET, sizeof target, &target, NULL);
    if (kind == CL_GL_OBJECT_BUFFER || kind == CL_GL_OBJECT_RENDERBUFFER) {
        EXPECT(CL_INVALID_GL_OBJECT, error);
    } else {
        CHECK(clGetGLTextureInfo(o->mem, CL_GL_MIPMAP_LEVEL, sizeof level, &level, NULL));
        REQUIRE(target == o->target && level == o->level, "%s: wrong target or level", o->title);
    }
}

static void require_in_cl(const struct object *o, const void *expected) {
    static unsigned char actual[MOST];
    CHECK(o->kind == CL_GL_OBJECT_BUFFER
              ? clEnqueueReadBuffer(queue, o->mem, CL_TRUE, 0, MOST, actual, 0, NULL, NULL)
              : clEnqueueReadImage(queue, o->mem, CL_TRUE, zero_origin, o->size, 0, 0, actual, 0,
                                   NULL, NULL));
    REQUIRE(!memcmp(actual, expected, bytes_of(o)), "%s: OpenCL has the wrong bytes", o->title);
}

static void write_in_cl(const struct object *o, const void *data) {
    CHECK(o->kind == CL_GL_OBJECT_BUFFER
              ? clEnqueueWriteBuffer(queue, o->mem, CL_FALSE, 0, MOST, data, 0, NULL, NULL)
              : clEnqueueWriteImage(queue, o->mem, CL_FALSE, zero_origin, o->size, 0, 0, data, 0,
                                    NULL, NULL));
}

/* Checks */

static void round_trip(struct object *o, cl_mem_flags flags) {
    wrap(o, flags);
    cl_event acquired, released;
    CHECK(clEnqueueAcquireGLObjects(queue, 1, &o->mem, 0, NULL, &acquired));
    require_in_cl(o, picture(0));
    write_in_cl(o, picture(1));
    CHECK(clEnqueueReleaseGLObjects(queue, 1, &o->mem, 0, NULL, &released));
    CHECK(clWaitForEvents(1, &released));
    require_command_type(acquired, CL_COMMAND_ACQUIRE_GL_OBJECTS);
    require_command_type(released, CL_COMMAND_RELEASE_GL_OBJECTS);
    CHECK(clReleaseMemObject(o->mem));
}

static void *round_trip_without_gl(void *object) {
    round_trip(object, CL_MEM_READ_WRITE);
    return NULL;
}

/* The flags bind only kernels, so each kind of access must give the same. */
static void check_objects(bool on_another_thread) {
    static const cl_mem_flags accesses[] = {CL_MEM_READ_WRITE, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY};
    for (size_t i = 0; i < COUNT(objects) * (on_another_thread ? 1 : COUNT(accesses)); i++) {
        struct object o = new_object(objects[i % COUNT(objects)]);
        leave_gl();
        if (on_another_thread)
            run_on_thread(round_trip_without_gl, &o);
        else
            round_trip(&o, accesses[i / COUNT(objects)]);
        return_to_gl();
        require_in_gl(&o, picture(1));
    }
}

/* A kernel copies what OpenGL has just drawn into another texture, frame after frame. */
static void check_frames(void) {
    struct object from = new_object(objects[0]), to = new_object(objects[1]);
    wrap(&from, CL_MEM_READ_ONLY);
    wrap(&to, CL_MEM_WRITE_ONLY);
    const char *source = "kernel void copy(read_only image2d_t from, write_only image2d_t to) {\n"
                         "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
                         "    write_imagef(to, at, read_imagef(from, at));\n"
                         "}\n";
    cl_kernel kernel = build_kernel("copy", source);
    set_mem_arg(kernel, 0, from.mem);
    set_mem_arg(kernel, 1, to.mem);
    cl_mem both[] = {from.mem, to.mem};
    for (int frame = 1; frame <= 5; frame++) {
        bind_texture(&from);
        GL(TexSubImage2D)(from.target, 0, 0, 0, W, H, from.format, from.type, picture(frame));
        GL(Finish)();
        CHECK(clEnqueueAcquireGLObjects(queue, 2, both, 0, NULL, NULL));
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, to.size, NULL, 0, NULL, NULL));
        CHECK(clEnqueueReleaseGLObjects(queue, 2, both, 0, NULL, NULL));
        CHECK(clFinish(queue));
        require_in_gl(&to, picture(frame));
    }
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(from.mem));
    CHECK(clReleaseMemObject(to.mem));
}

enum way { FINISH, WAIT, POLL, BLOCKING_READ, CANCEL };

/* Two frames wait behind a user event that this thread sets afterwards, or cancels. */
static void check_gated(enum way first_way, enum way last_way) {
    cl_kernel increment = build_increment();
    cl_mem other = new_buffer(0);
    for (enum way way = first_way; way <= last_way; way++) {
        struct object o = new_object(objects[COUNT(objects) - 2]);
        wrap(&o, CL_MEM_READ_WRITE);
        set_mem_arg(increment, 0, o.mem);
        cl_event gate = new_gate(), events[2][3], first;
        /* PoCL 3.1 may crash if a command is cancelled while one ahead of it still runs. */
        CHECK(clFinish(queue));
        CHECK(clEnqueueMarkerWithWaitList(queue, 1, &gate, &first));
        for (int frame = 0; frame < 2; frame++) {
            CHECK(clEnqueueAcquireGLObjects(queue, 1, &o.mem, 1, &gate, &events[frame][0]));
            launch(queue, increment, &events[frame][1]);
            CHECK(clEnqueueReleaseGLObjects(queue, 1, &o.mem, 0, NULL, &events[frame][2]));
        }
        cl_event released = events[1][2];
        CHECK(clFlush(queue));
        REQUIRE(status_of(released) > CL_COMPLETE, "the release ran ahead of its gate");
        CHECK(clSetUserEventStatus(gate, way == CANCEL ? -1 : CL_COMPLETE));
        if (way == FINISH)
            CHECK(clFinish(queue));
        else if (way == WAIT)
            CHECK(clWaitForEvents(1, &released));
        else if (way == BLOCKING_READ)
            require_buffer(other, 0);
        else
            EXPECT(way == POLL, poll_event(released) == CL_COMPLETE);

        static cl_int expected[MOST / sizeof(cl_int)];
        memcpy(expected, picture(0), MOST);
        for (int i = 0; i < N && way != CANCEL; i++)
            expected[i] += 2;
        require_in_gl(&o, expected);
        for (int i = 0; i < 6; i++)
            CHECK(clReleaseEvent(events[i / 3][i % 3]));
        CHECK(clReleaseEvent(first));
        CHECK(clReleaseEvent(gate));
        CHECK(clReleaseMemObject(o.mem));
    }
    CHECK(clReleaseMemObject(other));
    CHECK(clReleaseKernel(increment));
}

static void check_queries(void) {
    static char text[1 << 16];
    CHECK(clGetPlatformInfo(platform, CL_PLATFORM_EXTENSIONS, sizeof text, text, NULL));
    REQUIRE(strstr(text, "cl_khr_gl_sharing"), "the platform has no OpenGL sharing");
    size_t size;
    CHECK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, 0, NULL, &size));
    EXPECT(CL_INVALID_VALUE, clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, size - 1, text, NULL));
    CHECK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, size, text, NULL));
    REQUIRE(strlen(text) == size - 1 && strstr(text, "cl_khr_gl_sharing"), "wrong extensions");
    static cl_name_version listed[1024];
    if (!clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof listed, listed, &size)) {
        size_t count = size / sizeof *listed, i = 0;
        while (i < count && strcmp(listed[i].name, "cl_khr_gl_sharing"))
            i++;
        REQUIRE(size % sizeof *listed == 0 && i < count, "wrong extensions with versions");
    }

    CHECK(clGetContextInfo(context, CL_CONTEXT_PROPERTIES, sizeof text, text, &size));
    REQUIRE(size == sizeof gl_properties && !memcmp(text, gl_properties, size), "wrong properties");
    REQUIRE(clGetExtensionFunctionAddressForPlatform(platform, "clCreateFromGLBuffer"),
            "the function has no address");
    clGetGLContextInfoKHR_fn ask =
        clGetExtensionFunctionAddressForPlatform(platform, "clGetGLContextInfoKHR");
    cl_device_id devices[64];
    CHECK(ask(gl_properties, CL_DEVICES_FOR_GL_CONTEXT_KHR, sizeof devices, devices, &size));
    REQUIRE(size >= sizeof device && devices[0] == device, "the device is not offered");
    EXPECT(CL_INVALID_VALUE, ask(gl_properties, 0, sizeof devices, devices, NULL));
}

static void check_errors(void) {
    struct object o = new_object(objects[0]);
    cl_context unshared = CREATE(clCreateContext, NULL, 1, &device, NULL, NULL);
    REFUSED(CL_INVALID_CONTEXT, clCreateFromGLTexture, unshared, 0, o.target, 0, o.name);
    CHECK(clReleaseContext(unshared));
    REFUSED(CL_INVALID_VALUE, clCreateFromGLTexture, context, CL_MEM_USE_HOST_PTR, o.target, 0,
            o.name);
    REFUSED(CL_INVALID_VALUE, clCreateFromGLTexture, context, 0, GL_RGBA, 0, o.name);
    REFUSED(CL_INVALID_GL_OBJECT, clCreateFromGLTexture, context, 0, GL_TEXTURE_3D, 0, o.name);
    REFUSED(CL_INVALID_GL_OBJECT, clCreateFromGLTexture, context, 0, o.target, 1, o.name);
    REFUSED(CL_INVALID_MIP_LEVEL, clCreateFromGLTexture, context, 0, o.target, 99, o.name);
    REFUSED(CL_INVALID_GL_OBJECT, clCreateFromGLBuffer, context, 0, 99999);
    REFUSED(CL_INVALID_GL_OBJECT, clCreateFromGLRenderbuffer, context, 0, 0);
    cl_mem plain = new_buffer(0);
    EXPECT(CL_INVALID_GL_OBJECT, clGetGLObjectInfo(plain, NULL, NULL));
    EXPECT(CL_INVALID_GL_OBJECT, clEnqueueAcquireGLObjects(queue, 1, &plain, 0, NULL, NULL));
    EXPECT(CL_INVALID_VALUE, clEnqueueAcquireGLObjects(queue, 1, NULL, 0, NULL, NULL));
    CHECK(clEnqueueAcquireGLObjects(queue, 0, NULL, 0, NULL, NULL));
    CHECK(clReleaseMemObject(plain));

    wrap(&o, CL_MEM_READ_WRITE);
    o.size[1] *= 2; /* New storage, which a copy must not overrun its memory with. */
    draw_texture(&o, picture(0));
    EXPECT(CL_INVALID_GL_OBJECT, clEnqueueAcquireGLObjects(queue, 1, &o.mem, 0, NULL, NULL));
    CHECK(clReleaseMemObject(o.mem));
    require_no_gl_error();
}

static void read_arguments(int argc, char **argv) {
    read_mode(argc, argv, "all queries objects threads frames errors gated cancel");
    is_core = argc > 2 && strcmp(argv[2], "core") == 0;
}

static bool runs(const char *check) {
    return mode_is("all") || mode_is(check);
}

static void check_sharing(void) {
    open_context(gl_properties);
    if (runs("queries"))
        check_queries();
    if (runs("objects"))
        check_objects(false);
    if (runs("threads"))
        check_objects(true);
    if (runs("frames"))
        check_frames();
    if (runs("errors"))
        check_errors();
    if (runs("gated"))
        check_gated(FINISH, BLOCKING_READ);
    if (runs("cancel"))
        check_gated(CANCEL, CANCEL);
    tear_down();
    puts("sharing works");
}
