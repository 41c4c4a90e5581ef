/* The surfaces of dx9.c, which are Direct3D's own. */
#include "../quirk.h"

#include "planes.h"

static bool move(const struct shared *object, bool writes, void *bytes) {
    return move_plane(object->dx9.info.resource, object->dx9.plane, writes ? WRITE : READ, bytes);
}

bool describe_plane(struct shared *object, cl_image_format *format) {
    struct extent extent = measure_plane(object->dx9.info.resource, object->dx9.plane);
    memcpy(object->region, extent.region, sizeof extent.region);
    object->d3d.size = extent.size;
    object->d3d.move = move;
    *format = extent.format;
    return extent.size > 0;
}

void count_surface(const struct shared *object, bool takes) {
    IDirect3DSurface9 *surface = object->dx9.info.resource;
    takes ? COM(surface, AddRef) : COM(surface, Release);
}

cl_int copy_from_surface(cl_command_queue queue, const struct shared *object, cl_event *last) {
    return copy_from_direct3d(queue, object, last);
}

cl_int copy_to_surface(cl_command_queue queue, const struct shared *object, cl_event *last) {
    return copy_to_direct3d(queue, object, last);
}
