/* A real Direct3D 9 device and its surfaces. Link with -ld3d9. */
#ifndef SURFACES_H
#define SURFACES_H

#include "../dx9_functions.h"
#include "com_checks.h"

#include "../../quirk/windows/planes.h"

static IDirect3DDevice9 *d3d;

static inline IDirect3DDevice9 *new_d3d9(bool is_ex) {
    D3DPRESENT_PARAMETERS present = {.Windowed = TRUE, .SwapEffect = D3DSWAPEFFECT_DISCARD};
    IDirect3D9 *direct3d = is_ex ? NULL : Direct3DCreate9(D3D_SDK_VERSION);
    if (is_ex)
        D3D_CHECK(Direct3DCreate9Ex(D3D_SDK_VERSION, (IDirect3D9Ex **)&direct3d));
    REQUIRE(direct3d, "no Direct3D 9");
    IDirect3DDevice9 *made;
    D3D_CHECK(COM(direct3d, CreateDevice, 0, D3DDEVTYPE_HAL, new_window(),
                  D3DCREATE_HARDWARE_VERTEXPROCESSING | D3DCREATE_FPU_PRESERVE, &present, &made));
    COM(direct3d, Release);
    return made;
}

static inline void set_up_d3d9ex(void) {
    REQUIRE(find_dx9(), "the driver has no DX9 sharing");
    open_context_on(CL_ADAPTER_D3D9EX_KHR, d3d = new_d3d9(true));
}

static inline IDirect3DSurface9 *new_plain_surface(UINT width, UINT height, D3DFORMAT format,
                                                   D3DPOOL pool) {
    IDirect3DSurface9 *surface;
    D3D_CHECK(COM(d3d, CreateOffscreenPlainSurface, width, height, format, pool, &surface, NULL));
    return surface;
}

/* The surface keeps its texture alive. */
static inline IDirect3DSurface9 *new_texture_surface(UINT width, UINT height, D3DFORMAT format,
                                                     DWORD usage, UINT level) {
    IDirect3DTexture9 *texture;
    IDirect3DSurface9 *surface;
    D3D_CHECK(COM(d3d, CreateTexture, width << level, height << level, level + 1, usage, format,
                  D3DPOOL_DEFAULT, &texture, NULL));
    D3D_CHECK(COM(texture, GetSurfaceLevel, level, &surface));
    COM(texture, Release);
    return surface;
}

static inline cl_mem wrap_plane(IDirect3DSurface9 *surface, cl_uint plane, cl_mem_flags flags) {
    cl_dx9_surface_info_khr info = {surface, NULL};
    return CREATE(create_from_surface, context, flags, adapter_type, &info, plane);
}

static inline void require_plane(IDirect3DSurface9 *surface, cl_uint plane, const void *expected) {
    size_t size = measure_plane(surface, plane).size;
    void *actual = allocate(size);
    REQUIRE(move_plane(surface, plane, READ, actual), "cannot read the surface");
    REQUIRE(memcmp(actual, expected, size) == 0, "Direct3D has the wrong pixels");
    free(actual);
}

/* OpenCL sends a picture to plane 0, and Direct3D must then have it. */
static inline void draw_frame(cl_mem image, IDirect3DSurface9 *surface) {
    struct extent extent = measure_plane(surface, 0);
    unsigned char *picture = new_tame_noise(extent.size);
    CHECK(acquire_surfaces(queue, 1, &image, 0, NULL, NULL));
    CHECK(clEnqueueWriteImage(queue, image, CL_FALSE, zero_origin, extent.region, 0, 0, picture, 0,
                              NULL, NULL));
    CHECK(release_surfaces(queue, 1, &image, 0, NULL, NULL));
    CHECK(clFinish(queue));
    require_plane(surface, 0, picture);
    free(picture);
}

#endif
