/* The pixels of Direct3D 9 surfaces, for the quirk driver and the test programs. */
#ifndef QUIRK_PLANES_H
#define QUIRK_PLANES_H

#include <CL/cl.h>
#include <d3d9.h>
#include <stdbool.h>
#include <string.h>

#include "com.h"

#define NV12 ((D3DFORMAT)MAKEFOURCC('N', 'V', '1', '2'))
#define YV12 ((D3DFORMAT)MAKEFOURCC('Y', 'V', '1', '2'))

/* The table of cl_khr_dx9_media_sharing. */
static const struct plane_format {
    D3DFORMAT format;
    unsigned plane, pixel_size;
    cl_image_format image;
} plane_formats[] = {
    {NV12, 0, 1, {CL_R, CL_UNORM_INT8}},
    {NV12, 1, 2, {CL_RG, CL_UNORM_INT8}},
    {YV12, 0, 1, {CL_R, CL_UNORM_INT8}},
    {YV12, 1, 1, {CL_R, CL_UNORM_INT8}},
    {YV12, 2, 1, {CL_R, CL_UNORM_INT8}},
    {D3DFMT_R32F, 0, 4, {CL_R, CL_FLOAT}},
    {D3DFMT_R16F, 0, 2, {CL_R, CL_HALF_FLOAT}},
    {D3DFMT_L16, 0, 2, {CL_R, CL_UNORM_INT16}},
    {D3DFMT_A8, 0, 1, {CL_A, CL_UNORM_INT8}},
    {D3DFMT_L8, 0, 1, {CL_R, CL_UNORM_INT8}},
    {D3DFMT_G32R32F, 0, 8, {CL_RG, CL_FLOAT}},
    {D3DFMT_G16R16F, 0, 4, {CL_RG, CL_HALF_FLOAT}},
    {D3DFMT_G16R16, 0, 4, {CL_RG, CL_UNORM_INT16}},
    {D3DFMT_A8L8, 0, 2, {CL_RG, CL_UNORM_INT8}},
    {D3DFMT_A32B32G32R32F, 0, 16, {CL_RGBA, CL_FLOAT}},
    {D3DFMT_A16B16G16R16F, 0, 8, {CL_RGBA, CL_HALF_FLOAT}},
    {D3DFMT_A16B16G16R16, 0, 8, {CL_RGBA, CL_UNORM_INT16}},
    {D3DFMT_A8B8G8R8, 0, 4, {CL_RGBA, CL_UNORM_INT8}},
    {D3DFMT_X8B8G8R8, 0, 4, {CL_RGBA, CL_UNORM_INT8}},
    {D3DFMT_A8R8G8B8, 0, 4, {CL_BGRA, CL_UNORM_INT8}},
    {D3DFMT_X8R8G8B8, 0, 4, {CL_BGRA, CL_UNORM_INT8}},
};

/* The size is 0 if the surface has no such plane. */
static inline struct extent measure_plane(IDirect3DSurface9 *surface, unsigned plane) {
    D3DSURFACE_DESC desc;
    COM(surface, GetDesc, &desc);
    for (size_t i = 0; i < ARRAYSIZE(plane_formats); i++) {
        const struct plane_format *known = &plane_formats[i];
        if (known->format == desc.Format && known->plane == plane)
            return extent_of(desc.Width >> !!plane, desc.Height >> !!plane, 1, known->pixel_size,
                             known->image);
    }
    return (struct extent){0};
}

/* Copies between a plane and rows with no gaps. The surface is lockable, or a render target
 * with one sample. */
static inline bool move_plane(IDirect3DSurface9 *surface, unsigned plane, enum direction direction,
                              void *bytes) {
    D3DSURFACE_DESC desc;
    D3DLOCKED_RECT locked;
    COM(surface, GetDesc, &desc);
    if (SUCCEEDED(COM(surface, LockRect, &locked, NULL, 0))) {
        size_t pitch = plane && desc.Format == YV12 ? locked.Pitch / 2 : locked.Pitch;
        size_t offset =
            plane ? locked.Pitch * desc.Height + (plane - 1) * pitch * desc.Height / 2 : 0;
        move_rows(measure_plane(surface, plane), (char *)locked.pBits + offset, pitch, 0, direction,
                  bytes);
        return SUCCEEDED(COM(surface, UnlockRect));
    }
    IDirect3DDevice9 *device;
    IDirect3DSurface9 *copy = NULL;
    COM(surface, GetDevice, &device);
    bool done =
        desc.Pool == D3DPOOL_DEFAULT &&
        SUCCEEDED(COM(device, CreateOffscreenPlainSurface, desc.Width, desc.Height, desc.Format,
                      D3DPOOL_SYSTEMMEM, &copy, NULL)) &&
        (direction == WRITE || SUCCEEDED(COM(device, GetRenderTargetData, surface, copy))) &&
        move_plane(copy, plane, direction, bytes) &&
        (direction == READ || SUCCEEDED(COM(device, UpdateSurface, copy, NULL, surface, NULL)));
    if (copy)
        COM(copy, Release);
    COM(device, Release);
    return done;
}

#endif
