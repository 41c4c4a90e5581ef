// libs: -lEGL -lGL
// case: wrong-device | quirk=gl-wrong-device | plain=1 | finds=warning:interop-device-mismatch
//   | says=GL runs on llvmpipe
//   | says=OpenCL on Simulated Radeon (Advanced Micro Devices, Inc.): two different adapters
// case: no-device | quirk=gl-no-device | plain=1 | finds=warning:interop-device-mismatch
//   | says=the platform has no device for this GL context, and the program went on
//   | says=clGetGLContextInfoKHR returned no device
// case: sound-driver | quirk= | absent=interop-device-mismatch
// case: fixed-wrong-device | quirk=gl-wrong-device | options=--fix interop-copy
//   | plain=1 | traced=0
// case: fixed-no-device | quirk=gl-no-device | options=--fix interop-copy | plain=1 | traced=0
// case: fixed-no-sharing | options=--fix interop-copy | plain=any | traced=0

/* The program asks which device drives its GL context, and goes on whatever the answer is. */
#include "../gl.h"

int main(void) {
    open_gl();
    clGetGLContextInfoKHR_fn get_gl_context_info =
        (clGetGLContextInfoKHR_fn)clGetExtensionFunctionAddressForPlatform(
            platform, "clGetGLContextInfoKHR");
    REQUIRE(get_gl_context_info, "the driver has no GL sharing");
    cl_device_id gl_device;
    size_t size;
    CHECK(get_gl_context_info(gl_properties, CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR,
                              sizeof gl_device, &gl_device, &size));
    if (size > 0)
        device = gl_device;
    open_context(gl_properties);
    REQUIRE(glGetError() == GL_NO_ERROR, "making the context left a GL error");

    struct canvas canvas = new_canvas();
    draw_gradient(&canvas, NULL, NULL);
    CHECK(clFinish(queue));
    require_gradient(&canvas);
    release_canvas(&canvas);
    tear_down();
}
