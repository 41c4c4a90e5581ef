/* Linux's stand-ins for Direct3D 9 objects, shared by the quirk driver and the test programs. */
#ifndef QUIRK_SURFACE_H
#define QUIRK_SURFACE_H

/* The Khronos header uses these names on every system. */
#ifndef _WIN32
typedef struct surface IDirect3DSurface9;
typedef void *HANDLE;
typedef unsigned UINT, D3DFORMAT;
#endif

#include <CL/cl_dx9_media_sharing.h>

/* AMD's "invalid D3D9 resource", which no Khronos header defines. */
#define INVALID_D3D9_RESOURCE_AMD (-1022)

/* The values are those of D3DFORMAT. */
enum surface_format {
    SURFACE_A8B8G8R8 = 32,
    SURFACE_A32B32G32R32F = 116,
    SURFACE_NV12 = 0x3231564e,
};

/* Stands for IDirect3DDevice9 and IDirect3DDevice9Ex. */
struct adapter {
    unsigned vendor_id;
};

/* Stands for IDirect3DSurface9. NV12 keeps its chroma rows after its `height` luma rows. */
struct surface {
    enum surface_format format;
    size_t width, height, pitch;
    unsigned char *pixels;
};

/* Laid out as cl_dx9_surface_info_khr, which the Khronos header declares on Windows alone. */
struct surface_info {
    IDirect3DSurface9 *resource;
    void *shared_handle;
};

#endif
