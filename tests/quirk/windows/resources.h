/* The content of Direct3D 10 or 11 resources, for the quirk driver and the test programs.
 * Define D3D as 10 or 11 first: the two differ in little but their names. */
#include <CL/cl_d3d10.h>
#include <CL/cl_d3d11.h>
#include <stdbool.h>

#include "com.h"

/* NAMED(CL_INVALID_, _DEVICE_KHR) is CL_INVALID_D3D10_DEVICE_KHR, or the same with 11. */
#if D3D == 10
#define NAMED(before, after) before##D3D10##after
#else
#define NAMED(before, after) before##D3D11##after
#endif

typedef NAMED(I, Device) Device;
typedef NAMED(I, Resource) Resource;
typedef NAMED(I, Buffer) Buffer;
typedef NAMED(I, Texture2D) Texture2D;
typedef NAMED(I, Texture3D) Texture3D;
typedef NAMED(, _BUFFER_DESC) BufferDesc;
typedef NAMED(, _TEXTURE2D_DESC) Texture2DDesc;
typedef NAMED(, _TEXTURE3D_DESC) Texture3DDesc;

/* Both versions give these the same values. */
enum { BUFFER = 1, TEXTURE2D = 3, TEXTURE3D = 4 };
enum { USAGE_DEFAULT, USAGE_IMMUTABLE, USAGE_DYNAMIC, USAGE_STAGING };
enum { CPU_WRITE = 0x10000, CPU_READ = 0x20000 };

/* From the extensions' table. */
static const struct resource_format {
    DXGI_FORMAT format;
    unsigned pixel_size;
    cl_image_format image;
} resource_formats[] = {
    {DXGI_FORMAT_R8G8B8A8_UNORM, 4, {CL_RGBA, CL_UNORM_INT8}},
    {DXGI_FORMAT_B8G8R8A8_UNORM, 4, {CL_BGRA, CL_UNORM_INT8}},
    {DXGI_FORMAT_R32G32B32A32_FLOAT, 16, {CL_RGBA, CL_FLOAT}},
    {DXGI_FORMAT_R16G16B16A16_SINT, 8, {CL_RGBA, CL_SIGNED_INT16}},
    {DXGI_FORMAT_R32_UINT, 4, {CL_R, CL_UNSIGNED_INT32}},
    {DXGI_FORMAT_R16_UNORM, 2, {CL_R, CL_UNORM_INT16}},
    {DXGI_FORMAT_R8_UNORM, 1, {CL_R, CL_UNORM_INT8}},
};

static inline unsigned dimension_of(void *resource) {
    NAMED(, _RESOURCE_DIMENSION) dimension;
    COM((Resource *)resource, GetType, &dimension);
    return dimension;
}

static inline struct extent measure_level(DXGI_FORMAT format, UINT level, UINT width, UINT height,
                                          UINT depth) {
    for (size_t i = 0; i < ARRAYSIZE(resource_formats); i++)
        if (resource_formats[i].format == format)
            return extent_of(max(width >> level, 1), max(height >> level, 1),
                             max(depth >> level, 1), resource_formats[i].pixel_size,
                             resource_formats[i].image);
    return (struct extent){0};
}

/* The size is 0 if there is no such subresource, or its format is unknown. */
static inline struct extent measure_resource(void *resource, UINT index) {
    BufferDesc buffer;
    Texture2DDesc flat;
    Texture3DDesc deep;
    switch (dimension_of(resource)) {
    case BUFFER:
        COM((Buffer *)resource, GetDesc, &buffer);
        return extent_of(buffer.ByteWidth, 1, 1, 1, (cl_image_format){0});
    case TEXTURE2D:
        COM((Texture2D *)resource, GetDesc, &flat);
        if (index < flat.MipLevels * flat.ArraySize)
            return measure_level(flat.Format, index % flat.MipLevels, flat.Width, flat.Height, 1);
        break;
    case TEXTURE3D:
        COM((Texture3D *)resource, GetDesc, &deep);
        if (index < deep.MipLevels)
            return measure_level(deep.Format, index, deep.Width, deep.Height, deep.Depth);
    }
    return (struct extent){0};
}

static inline Resource *new_staging_twin(Device *device, void *resource) {
    void *twin = NULL;
#define TWIN(kind)                                                                  \
    {                                                                               \
        kind##Desc desc;                                                            \
        COM((kind *)resource, GetDesc, &desc);                                      \
        desc.BindFlags = desc.MiscFlags = 0;                                        \
        desc.Usage = (int)USAGE_STAGING, desc.CPUAccessFlags = CPU_READ;            \
        COM(device, Create##kind, &desc, NULL, (kind **)&twin);                     \
    }
    if (dimension_of(resource) == BUFFER)
        TWIN(Buffer)
    else if (dimension_of(resource) == TEXTURE2D)
        TWIN(Texture2D)
    else
        TWIN(Texture3D)
    return twin;
}

#if D3D == 10
typedef Device Commands;

static inline Commands *commands_of(Device *device) {
    COM(device, AddRef);
    return device;
}

static inline D3D10_MAPPED_TEXTURE3D map_twin(Commands *commands, void *twin, UINT index) {
    (void)commands;
    D3D10_MAPPED_TEXTURE3D mapped = {0};
    if (dimension_of(twin) == BUFFER)
        COM((Buffer *)twin, Map, D3D10_MAP_READ, 0, &mapped.pData);
    else if (dimension_of(twin) == TEXTURE2D)
        COM((Texture2D *)twin, Map, index, D3D10_MAP_READ, 0, (void *)&mapped);
    else
        COM((Texture3D *)twin, Map, index, D3D10_MAP_READ, 0, &mapped);
    return mapped;
}

static inline void unmap_twin(Commands *commands, void *twin, UINT index) {
    (void)commands;
    if (dimension_of(twin) == BUFFER)
        COM((Buffer *)twin, Unmap);
    else if (dimension_of(twin) == TEXTURE2D)
        COM((Texture2D *)twin, Unmap, index);
    else
        COM((Texture3D *)twin, Unmap, index);
}
#else
typedef ID3D11DeviceContext Commands;

static inline Commands *commands_of(Device *device) {
    Commands *commands;
    COM(device, GetImmediateContext, &commands);
    return commands;
}

static inline D3D11_MAPPED_SUBRESOURCE map_twin(Commands *commands, void *twin, UINT index) {
    D3D11_MAPPED_SUBRESOURCE mapped = {0};
    COM(commands, Map, twin, index, D3D11_MAP_READ, 0, &mapped);
    return mapped;
}

static inline void unmap_twin(Commands *commands, void *twin, UINT index) {
    COM(commands, Unmap, twin, index);
}
#endif

/* Copies between a subresource and rows with no gaps. Only default usage can be written. */
static inline bool move_resource(void *resource, UINT index, enum direction direction,
                                 void *bytes) {
    struct extent extent = measure_resource(resource, index);
    Device *device;
    COM((Resource *)resource, GetDevice, &device);
    Commands *commands = commands_of(device);
    Resource *twin = direction == READ ? new_staging_twin(device, resource) : NULL;
    bool done = direction == WRITE;
    if (direction == WRITE)
        COM(commands, UpdateSubresource, resource, index, NULL, bytes, extent.row_size,
            extent.row_size * extent.region[1]);
    if (twin) {
        COM(commands, CopyResource, twin, resource);
        __auto_type mapped = map_twin(commands, twin, index);
        if ((done = mapped.pData != NULL)) {
            move_rows(extent, mapped.pData, mapped.RowPitch, mapped.DepthPitch, READ, bytes);
            unmap_twin(commands, twin, index);
        }
        COM(twin, Release);
    }
    COM(commands, Release);
    COM(device, Release);
    return done;
}
