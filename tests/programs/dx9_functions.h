/* The functions of cl_khr_dx9_media_sharing, whatever the surfaces are. */
#ifndef DX9_FUNCTIONS_H
#define DX9_FUNCTIONS_H

#include "common.h"

#include "../quirk/surface.h"

#define LOOK_UP(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name))

static clCreateFromDX9MediaSurfaceKHR_fn create_from_surface;
static clEnqueueAcquireDX9MediaSurfacesKHR_fn acquire_surfaces;
static clEnqueueReleaseDX9MediaSurfacesKHR_fn release_surfaces;
static cl_dx9_media_adapter_type_khr adapter_type;

/* Like many programs, trusts the pointers and never reads the extension string. */
static inline bool find_dx9(void) {
    find_device();
    create_from_surface = LOOK_UP(clCreateFromDX9MediaSurfaceKHR);
    acquire_surfaces = LOOK_UP(clEnqueueAcquireDX9MediaSurfacesKHR);
    release_surfaces = LOOK_UP(clEnqueueReleaseDX9MediaSurfacesKHR);
    return create_from_surface && acquire_surfaces && release_surfaces;
}

static inline void open_context_on(cl_dx9_media_adapter_type_khr type, void *adapter) {
    adapter_type = type;
    cl_context_properties name =
        type == CL_ADAPTER_D3D9_KHR ? CL_CONTEXT_ADAPTER_D3D9_KHR : CL_CONTEXT_ADAPTER_D3D9EX_KHR;
    open_context((cl_context_properties[]){CL_CONTEXT_PLATFORM, (cl_context_properties)platform,
                                           name, (cl_context_properties)adapter, 0});
}

static inline void whiten(cl_mem image, size_t width, size_t height) {
    const float white[4] = {1, 1, 1, 1};
    const size_t origin[3] = {0}, region[3] = {width, height, 1};
    CHECK(clEnqueueFillImage(queue, image, white, origin, region, 0, NULL, NULL));
}

#endif
