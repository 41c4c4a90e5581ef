/* cl_khr_dx9_media_sharing on the quirk driver's stand-in surfaces. */
#ifndef DX9_H
#define DX9_H

#include "dx9_functions.h"

static inline void open_dx9_context(cl_dx9_media_adapter_type_khr type) {
    static struct adapter adapter = {.vendor_id = 0x1002};
    open_context_on(type, &adapter);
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

/* Acquires the image, paints it white and releases it; then checks the surface's last pixel. */
static inline void draw_frame(cl_mem image, const struct surface *surface) {
    CHECK(acquire_surfaces(queue, 1, &image, 0, NULL, NULL));
    whiten(image, surface->width, surface->height);
    CHECK(release_surfaces(queue, 1, &image, 0, NULL, NULL));
    CHECK(clFinish(queue));
    REQUIRE(surface->pixels[surface->pitch * surface->height - 1], "the surface stayed black");
}

#endif
