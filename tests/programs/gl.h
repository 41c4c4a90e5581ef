/* An OpenGL context with no display, and a gradient that a kernel draws into a shared texture.
 * Link with -lEGL. */
#ifndef GL_H
#define GL_H

#include "common.h"

#include <CL/cl_gl.h>
#ifndef _WIN32
#include <EGL/egl.h>
#include <EGL/eglext.h>
#endif
#define GL_GLEXT_PROTOTYPES
#include <GL/gl.h>
#include <GL/glext.h>

/* An OpenGL function, found at run time: a machine with no display may have no libGL. */
#ifndef FIND_GL
#define FIND_GL eglGetProcAddress
#endif
#define GL(name) ((__typeof__(gl##name) *)FIND_GL("gl" #name))

enum { WIDTH = 200, HEIGHT = 120 };

static cl_context_properties gl_properties[7];

/* Finds the device, and fills in `gl_properties` for the context that is current. */
static inline void name_gl(void *gl, cl_context_properties display_key, void *display) {
    printf("OpenGL: %s, %s\n", GL(GetString)(GL_RENDERER), GL(GetString)(GL_VERSION));
    find_and_name_device();
    const cl_context_properties properties[] = {
        CL_CONTEXT_PLATFORM,
        (cl_context_properties)platform,
        CL_GL_CONTEXT_KHR,
        (cl_context_properties)gl,
        display_key,
        (cl_context_properties)display,
        0,
    };
    memcpy(gl_properties, properties, sizeof properties);
}

#ifndef _WIN32
static inline bool try_egl_display(EGLDisplay display, const EGLint *attributes) {
    if (!eglInitialize(display, NULL, NULL) || !eglBindAPI(EGL_OPENGL_API))
        return false;
    EGLContext gl = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, attributes);
    return gl && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, gl);
}

/* Makes a context current on Mesa's llvmpipe, or without Mesa on the first device that works. */
static inline void open_gl_with(const EGLint *attributes) {
    setenv("LIBGL_ALWAYS_SOFTWARE", "1", 0);
    bool is_open = try_egl_display(
        eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL), attributes);
    PFNEGLQUERYDEVICESEXTPROC list = (void *)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT devices[16];
    EGLint count = 0;
    if (!is_open && list)
        list(16, devices, &count);
    for (int i = 0; i < count && !is_open; i++)
        is_open = try_egl_display(eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, devices[i], NULL),
                                  attributes);
    REQUIRE(is_open, "no EGL display gives an OpenGL context: error %#x", eglGetError());
    name_gl(eglGetCurrentContext(), CL_EGL_DISPLAY_KHR, eglGetCurrentDisplay());
}

static inline void open_gl(void) {
    open_gl_with(NULL);
}
#endif

/* A black rectangle texture, its OpenCL image, and a kernel that is set to draw into it. */
struct canvas {
    GLuint texture;
    cl_mem image;
    cl_kernel kernel;
};

static inline struct canvas new_canvas(void) {
    static const unsigned char black[HEIGHT][WIDTH][4];
    struct canvas canvas;
    GL(GenTextures)(1, &canvas.texture);
    GL(BindTexture)(GL_TEXTURE_RECTANGLE, canvas.texture);
    GL(TexImage2D)(GL_TEXTURE_RECTANGLE, 0, GL_RGBA8, WIDTH, HEIGHT, 0, GL_RGBA,
                   GL_UNSIGNED_BYTE, black);
    GL(Finish)();
    canvas.image = CREATE(clCreateFromGLTexture, context, CL_MEM_WRITE_ONLY, GL_TEXTURE_RECTANGLE,
                          0, canvas.texture);
    const char *source = "kernel void gradient(write_only image2d_t image) {\n"
                         "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
                         "    write_imagef(image, at, (float4)(at.x, at.y, 0, 255) / 255);\n"
                         "}\n";
    canvas.kernel = build_kernel("gradient", source);
    set_mem_arg(canvas.kernel, 0, canvas.image);
    return canvas;
}

/* Enqueues the acquire, the kernel and the release. Either event may be null. */
static inline void draw_gradient(const struct canvas *canvas, cl_event *acquired,
                                 cl_event *released) {
    const size_t size[2] = {WIDTH, HEIGHT};
    CHECK(clEnqueueAcquireGLObjects(queue, 1, &canvas->image, 0, NULL, acquired));
    CHECK(clEnqueueNDRangeKernel(queue, canvas->kernel, 2, NULL, size, NULL, 0, NULL, NULL));
    CHECK(clEnqueueReleaseGLObjects(queue, 1, &canvas->image, 0, NULL, released));
}

static inline void require_gradient(const struct canvas *canvas) {
    static unsigned char pixels[HEIGHT][WIDTH][4];
    GL(BindTexture)(GL_TEXTURE_RECTANGLE, canvas->texture);
    GL(GetTexImage)(GL_TEXTURE_RECTANGLE, 0, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            REQUIRE(memcmp(pixels[y][x], (unsigned char[]){x, y, 0, 255}, 4) == 0,
                    "the texture has no gradient at (%d, %d)", x, y);
}

static inline void release_canvas(const struct canvas *canvas) {
    CHECK(clReleaseKernel(canvas->kernel));
    CHECK(clReleaseMemObject(canvas->image));
    GL(DeleteTextures)(1, &canvas->texture);
}

#endif
