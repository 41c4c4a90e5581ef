/* cl_khr_dx9_media_sharing on the quirk driver's stand-in surfaces. */
#ifndef DX9_H
#define DX9_H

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

static inline void open_dx9_context(cl_dx9_media_adapter_type_khr type) {
    static struct adapter adapter = {.vendor_id = 0x1002};
    adapter_type = type;
    cl_context_properties name =
        type == CL_ADAPTER_D3D9_KHR ? CL_CONTEXT_ADAPTER_D3D9_KHR : CL_CONTEXT_ADAPTER_D3D9EX_KHR;
    open_context((cl_context_properties[]){CL_CONTEXT_PLATFORM, (cl_context_properties)platform,
                                           name, (cl_context_properties)&adapter, 0});
}

static inline void set_up_dx9(void) {
    REQUIRE(find_dx9(), "the driver has no DX9 sharing");
    open_dx9_context(CL_ADAPTER_D3D9EX_KHR);
}

static inline struct surface new_surface(enum surface_format format, size_t width, size_t height) {
    size_t pixel_size = format == SURFACE_NV12 ? 1 : format == SURFACE_A8B8G8R8 ? 4 : 16;
    size_t pitch = width * pixel_size, rows = format == SURFACE_NV12 ? height * 3 / 2 : height;
    return (struct surface){format, width, height, pitch, allocate(pitch * rows)};
}

/* Wraps plane 0, with a shared handle. */
static inline cl_mem wrap_surface(struct surface *surface) {
    struct surface_info info = {surface, .shared_handle = surface->pixels};
    return CREATE(create_from_surface, context, CL_MEM_READ_WRITE, adapter_type, &info, 0);
}

static inline void whiten(cl_mem image, const struct surface *surface) {
    const float white[4] = {1, 1, 1, 1};
    const size_t origin[3] = {0}, region[3] = {surface->width, surface->height, 1};
    CHECK(clEnqueueFillImage(queue, image, white, origin, region, 0, NULL, NULL));
}

/* Acquires the image, paints it white and releases it; then checks the surface's last pixel. */
static inline void draw_frame(cl_mem image, const struct surface *surface) {
    CHECK(acquire_surfaces(queue, 1, &image, 0, NULL, NULL));
    whiten(image, surface);
    CHECK(release_surfaces(queue, 1, &image, 0, NULL, NULL));
    CHECK(clFinish(queue));
    REQUIRE(surface->pixels[surface->pitch * surface->height - 1], "the surface stayed black");
}

#endif
