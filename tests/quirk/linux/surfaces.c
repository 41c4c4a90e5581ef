/* The surfaces of dx9.c, which are the stand-ins of surface.h. */
#include "../quirk.h"

static const size_t origin[3];

void count_surface(const struct shared *object, bool takes) {
    (void)object, (void)takes;
}

cl_int copy_from_surface(cl_command_queue queue, const struct shared *object, cl_event *last) {
    cl_event copy = NULL;
    cl_int error =
        real.clEnqueueWriteImage(queue, object->mem, CL_FALSE, origin, object->region,
                                 object->dx9.pitch, 0, object->dx9.pixels, 1, last, &copy);
    advance(last, copy);
    return error;
}

cl_int copy_to_surface(cl_command_queue queue, const struct shared *object, cl_event *last) {
    if (object->flags & CL_MEM_READ_ONLY)
        return CL_SUCCESS;
    cl_event copy = NULL;
    cl_int error =
        real.clEnqueueReadImage(queue, object->mem, CL_FALSE, origin, object->region,
                                object->dx9.pitch, 0, object->dx9.pixels, 1, last, &copy);
    advance(last, copy);
    return error;
}

bool describe_plane(struct shared *object, cl_image_format *format) {
    const struct surface *surface = object->dx9.info.resource;
    bool is_planar = surface->format == SURFACE_NV12, is_chroma = object->dx9.plane == 1;
    if (object->dx9.plane > (is_planar ? 1u : 0u))
        return false;
    format->image_channel_order = is_chroma ? CL_RG : is_planar ? CL_R : CL_RGBA;
    format->image_channel_data_type =
        surface->format == SURFACE_A32B32G32R32F ? CL_FLOAT : CL_UNORM_INT8;
    object->region[0] = is_chroma ? surface->width / 2 : surface->width;
    object->region[1] = is_chroma ? surface->height / 2 : surface->height;
    object->region[2] = 1;
    object->dx9.pitch = surface->pitch;
    object->dx9.pixels = surface->pixels + (is_chroma ? surface->pitch * surface->height : 0);
    return true;
}
