// libs: -lopengl32 -lgdi32
// case: compatibility | args=all | options=--fix interop-copy | plain=any | traced=0
//   | dumps=GL runs on llvmpipe
// case: core | args=all core | options=--fix interop-copy | plain=any | traced=0
//   | says=Core Profile
// case: wrong-device | quirk=gl-wrong-device | args=queries | plain=any | traced=0
//   | finds=warning:interop-device-mismatch | says=GL runs on llvmpipe

/* OpenGL sharing on WGL. Arguments: CHECK [core] */
#include "com_checks.h"

/* OpenGL 1.1 is exported, and all that came later is looked up. */
static void *find_gl(const char *name) {
    void *exported = GetProcAddress(GetModuleHandleA("opengl32.dll"), name);
    return exported ? exported : wglGetProcAddress(name);
}
#define FIND_GL find_gl

#include "../fixes/gl_sharing.h"

#include <GL/wglext.h>

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    HDC canvas = GetDC(new_window());
    PIXELFORMATDESCRIPTOR format = {sizeof format, 1, PFD_DRAW_TO_WINDOW | PFD_SUPPORT_OPENGL,
                                    .cColorBits = 32};
    REQUIRE(SetPixelFormat(canvas, ChoosePixelFormat(canvas, &format), &format), "no pixel format");
    HGLRC gl = wglCreateContext(canvas);
    REQUIRE(gl && wglMakeCurrent(canvas, gl), "no WGL context");
    if (is_core) {
        PFNWGLCREATECONTEXTATTRIBSARBPROC create = find_gl("wglCreateContextAttribsARB");
        const int core[] = {WGL_CONTEXT_MAJOR_VERSION_ARB, 4, WGL_CONTEXT_MINOR_VERSION_ARB, 4, 0};
        REQUIRE((gl = create(canvas, NULL, core)) && wglMakeCurrent(canvas, gl), "no core context");
    }
    name_gl(gl, CL_WGL_HDC_KHR, canvas);
    check_sharing();
    REQUIRE(wglGetCurrentContext() == gl && wglGetCurrentDC() == canvas, "it is not current");
}
