/* A real Direct3D 10 or 11 device and its resources. Define D3D as 10 or 11, and link with -ld3d10
 * or -ld3d11. */
#include "com_checks.h"

#include "../../quirk/windows/resources.h"

#define TEXT_OF_(name) #name
#define TEXT_OF(name) TEXT_OF_(name)
#define FIND(variable, before, after) \
    variable = clGetExtensionFunctionAddressForPlatform(platform, TEXT_OF(NAMED(before, after)))

enum { SHADER_RESOURCE = 8 };

static Device *d3d;
static NAMED(clGetDeviceIDsFrom, KHR_fn) get_devices;
static NAMED(clCreateFrom, BufferKHR_fn) from_buffer;
static NAMED(clCreateFrom, Texture2DKHR_fn) from_2d;
static NAMED(clCreateFrom, Texture3DKHR_fn) from_3d;
static NAMED(clEnqueueAcquire, ObjectsKHR_fn) acquire, release;

static inline Device *new_d3d(void) {
    Device *made;
#if D3D == 10
    D3D_CHECK(D3D10CreateDevice(NULL, D3D10_DRIVER_TYPE_HARDWARE, NULL, 0, D3D10_SDK_VERSION,
                                &made));
#else
    D3D_CHECK(D3D11CreateDevice(NULL, D3D_DRIVER_TYPE_HARDWARE, NULL, 0, NULL, 0, D3D11_SDK_VERSION,
                                &made, NULL, NULL));
#endif
    return made;
}

static inline void find_functions(void) {
    find_device();
    FIND(get_devices, clGetDeviceIDsFrom, KHR);
    FIND(from_buffer, clCreateFrom, BufferKHR);
    FIND(from_2d, clCreateFrom, Texture2DKHR);
    FIND(from_3d, clCreateFrom, Texture3DKHR);
    FIND(acquire, clEnqueueAcquire, ObjectsKHR);
    FIND(release, clEnqueueRelease, ObjectsKHR);
    REQUIRE(get_devices && from_buffer && from_2d && from_3d && acquire && release, "no sharing");
}

static inline void open_d3d_context(void) {
    open_context((cl_context_properties[]){CL_CONTEXT_PLATFORM, (cl_context_properties)platform,
                                           NAMED(CL_CONTEXT_, _DEVICE_KHR),
                                           (cl_context_properties)d3d, 0});
}

static inline Texture2DDesc texture_desc(UINT width, UINT height, DXGI_FORMAT format) {
    return (Texture2DDesc){width, height, 1, 1, format, {1, 0}, .BindFlags = SHADER_RESOURCE};
}

static inline Texture2D *new_texture(Device *on, Texture2DDesc desc) {
    Texture2D *texture;
    D3D_CHECK(COM(on, CreateTexture2D, &desc, NULL, &texture));
    return texture;
}

static inline void require_resource(void *resource, UINT index, const void *expected) {
    size_t size = measure_resource(resource, index).size;
    void *actual = allocate(size);
    REQUIRE(move_resource(resource, index, READ, actual), "cannot read the resource");
    REQUIRE(memcmp(actual, expected, size) == 0, "Direct3D has the wrong bytes");
    free(actual);
}
