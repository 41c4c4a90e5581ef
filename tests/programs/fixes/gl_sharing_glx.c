// libs: -lGL -lX11

/* OpenGL sharing on GLX, in a window. It needs an X server. Arguments: CHECK [core] */
#define FIND_GL(name) glXGetProcAddress((const GLubyte *)name)
#define _GNU_SOURCE
#define GL_GLEXT_PROTOTYPES
#include <GL/glx.h>

#include "gl_sharing.h"

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    setenv("LIBGL_ALWAYS_SOFTWARE", "1", 0);
    Display *display = XOpenDisplay(NULL);
    REQUIRE(display, "no X server");
    int count;
    GLXFBConfig *configs =
        glXChooseFBConfig(display, DefaultScreen(display), (int[]){None}, &count);
    REQUIRE(configs, "the X server has no GLX");
    XVisualInfo *visual = glXGetVisualFromFBConfig(display, *configs);
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes look = {
        .colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    Window window = XCreateWindow(display, root, 0, 0, W, H, 0, visual->depth, InputOutput,
                                  visual->visual, CWColormap | CWBorderPixel, &look);

    PFNGLXCREATECONTEXTATTRIBSARBPROC create = (void *)FIND_GL("glXCreateContextAttribsARB");
    const int core[] = {GLX_CONTEXT_MAJOR_VERSION_ARB, 4, GLX_CONTEXT_MINOR_VERSION_ARB, 4, None};
    GLXContext gl = is_core ? create(display, *configs, NULL, True, core)
                            : glXCreateContext(display, visual, NULL, True);
    REQUIRE(gl && glXMakeCurrent(display, window, gl), "no GLX context");
    name_gl(gl, CL_GLX_DISPLAY_KHR, display);
    check_sharing();
    REQUIRE(glXGetCurrentContext() == gl && glXGetCurrentDrawable() == window, "it is not current");
    glXMakeCurrent(display, None, NULL);
    glXDestroyContext(display, gl);
    XCloseDisplay(display);
}
