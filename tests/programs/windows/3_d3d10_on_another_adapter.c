// libs: -ld3d10
// case: wrong-device | quirk=d3d-wrong-device | plain=1 | finds=warning:interop-device-mismatch
//   | env=WINE_D3D_CONFIG=csmt=0,VideoPciVendorID=0x8086,VideoPciDeviceID=0x0162
//   | says=D3D10 runs on Intel(R) HD Graphics 4000 (vendor 0x8086, device 0x0162, LUID 0x
//   | says=OpenCL on Simulated Radeon (Advanced Micro Devices, Inc.): two different adapters
//   | says=Direct3D has the wrong bytes
// case: same-vendor | quirk=d3d-wrong-device | plain=any | traced=1
//   | env=WINE_D3D_CONFIG=csmt=0,VideoPciVendorID=0x1002,VideoPciDeviceID=0x6898
//   | finds=warning:interop-device-mismatch | says=(vendor 0x1002
// case: no-device | quirk=d3d-no-device | plain=any | traced=1
//   | finds=warning:interop-device-mismatch | says=clGetDeviceIDsFromD3D10KHR returned no device
// case: cpu-device | quirk= | absent=interop-device-mismatch
//   | dumps=the surface is 200x120 R8G8B8A8_UNORM, USAGE_DEFAULT
// case: fixed | quirk=d3d-wrong-device | options=--fix interop-copy | plain=any | traced=0
// case: fixed-no-sharing | options=--fix interop-copy | plain=any | traced=0

/* The program asks which device serves its D3D10 device, and goes on whatever the answer is. */
#define D3D 10
#include "textures.h"

enum { WIDTH = 200, HEIGHT = 120 };

int main(void) {
    find_functions();
    d3d = new_d3d();
    get_devices(platform, CL_D3D10_DEVICE_KHR, d3d, CL_PREFERRED_DEVICES_FOR_D3D10_KHR, 1, &device,
                NULL);
    open_d3d_context();
    Texture2D *texture = new_texture(d3d, texture_desc(WIDTH, HEIGHT, DXGI_FORMAT_R8G8B8A8_UNORM));
    cl_mem image = CREATE(from_2d, context, CL_MEM_WRITE_ONLY, texture, 0);
    const char *source = "kernel void ramp(write_only image2d_t image) {\n"
                         "    int x = get_global_id(0), y = get_global_id(1);\n"
                         "    write_imagef(image, (int2)(x, y), (float4)(x, y, 7, 255) / 255);\n"
                         "}\n";
    cl_kernel kernel = build_kernel("ramp", source);
    set_mem_arg(kernel, 0, image);

    CHECK(acquire(queue, 1, &image, 0, NULL, NULL));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){WIDTH, HEIGHT}, NULL, 0, NULL,
                                 NULL));
    CHECK(release(queue, 1, &image, 0, NULL, NULL));
    static cl_uchar4 ramp[HEIGHT][WIDTH];
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            ramp[y][x] = (cl_uchar4){{x, y, 7, 255}};
    require_resource(texture, 0, ramp);

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(image));
    tear_down();
    REQUIRE_REFERENCES(texture, 1);
}
