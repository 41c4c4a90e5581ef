/* Image maps that have padded rows and report the pitch of unpadded ones. */
#include "quirk.h"

struct mapping {
    size_t origin[3], region[3], pitch;
    bool is_written;
    _Alignas(max_align_t) char pixels[];
};

static struct table mappings;

static void *CL_API_CALL map_image(cl_command_queue queue, cl_mem image, cl_bool blocking,
                                   cl_map_flags flags, const size_t *origin, const size_t *region,
                                   size_t *row_pitch, size_t *slice_pitch, cl_uint wait_count,
                                   const cl_event *waits, cl_event *event, cl_int *errcode_ret) {
    size_t pixel_size, pitch = 0;
    if (origin && region && row_pitch)
        pitch = padded_image_pitch(image, region[0], &pixel_size);
    if (!pitch)
        return real.clEnqueueMapImage(queue, image, blocking, flags, origin, region, row_pitch,
                                      slice_pitch, wait_count, waits, event, errcode_ret);

    struct mapping *mapping = allocate(sizeof *mapping + pitch * region[1] * region[2]);
    memcpy(mapping->origin, origin, sizeof mapping->origin);
    memcpy(mapping->region, region, sizeof mapping->region);
    mapping->pitch = pitch;
    mapping->is_written = flags != CL_MAP_READ;
    cl_event read;
    cl_int error = real.clEnqueueReadImage(queue, image, blocking, origin, region, pitch, 0,
                                           mapping->pixels, wait_count, waits, &read);
    if (error) {
        free(mapping);
        return fail(error, errcode_ret);
    }
    hand_over_event(read, CL_COMMAND_MAP_IMAGE, event);
    table_put(&mappings, mapping->pixels, mapping);

    cl_mem_object_type type;
    real.clGetMemObjectInfo(image, CL_MEM_TYPE, sizeof type, &type, NULL);
    *row_pitch = region[0] * pixel_size;
    if (slice_pitch)
        *slice_pitch = type == CL_MEM_OBJECT_IMAGE2D ? 0 : pitch * region[1];
    if (errcode_ret)
        *errcode_ret = CL_SUCCESS;
    return mapping->pixels;
}

static void CL_CALLBACK free_mapping(cl_event event, cl_int status, void *mapping) {
    (void)event, (void)status;
    free(mapping);
}

static cl_int CL_API_CALL unmap(cl_command_queue queue, cl_mem mem, void *pointer,
                                cl_uint wait_count, const cl_event *waits, cl_event *event) {
    struct mapping *mapping = table_get(&mappings, pointer);
    if (!mapping)
        return real.clEnqueueUnmapMemObject(queue, mem, pointer, wait_count, waits, event);

    cl_event done;
    cl_int error =
        mapping->is_written
            ? real.clEnqueueWriteImage(queue, mem, CL_FALSE, mapping->origin, mapping->region,
                                       mapping->pitch, 0, pointer, wait_count, waits, &done)
            : real.clEnqueueMarkerWithWaitList(queue, wait_count, waits, &done);
    if (error)
        return error;
    real.clSetEventCallback(done, CL_COMPLETE, free_mapping, table_take(&mappings, pointer));
    hand_over_event(done, CL_COMMAND_UNMAP_MEM_OBJECT, event);
    return CL_SUCCESS;
}

void patch_maps(cl_icd_dispatch *live) {
    if (!has_bug(PITCH_MAP))
        return;
    live->clEnqueueMapImage = map_image;
    live->clEnqueueUnmapMemObject = unmap;
}
