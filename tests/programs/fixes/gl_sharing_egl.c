// libs: -lEGL
// case: compatibility | args=all | options=--fix interop-copy | plain=1 | traced=0
// case: core | args=all core | options=--fix interop-copy | plain=1 | traced=0
// case: with-pitch-bugs | quirk=gl-wrong-device,pitch-create,pitch-read,pitch-write | args=all
//   | options=--fix interop-copy,pitch-safe-copy | plain=1 | traced=0

/* OpenGL sharing on EGL, with no display. Arguments: CHECK [core] */
#include "gl_sharing.h"

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    const EGLint core[] = {EGL_CONTEXT_MAJOR_VERSION, 4, EGL_CONTEXT_MINOR_VERSION, 4,
                           EGL_CONTEXT_OPENGL_PROFILE_MASK, EGL_CONTEXT_OPENGL_CORE_PROFILE_BIT,
                           EGL_NONE};
    open_gl_with(is_core ? core : NULL);
    check_sharing();
}
