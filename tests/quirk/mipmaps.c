/* Mipmapped images. Each level is an image of the real driver's, and the first stands for all. */
#include "quirk.h"

enum { MAX_LEVELS = 16 };

struct mipmap {
    /* Which number of an origin is the level. */
    int axis;
    cl_uint count;
    cl_mem levels[MAX_LEVELS];
};

static struct table mipmaps;

static size_t halved(size_t size) {
    return size > 1 ? size / 2 : size;
}

static void CL_CALLBACK forget(cl_mem image, void *unused) {
    (void)unused;
    free(table_take(&mipmaps, image));
}

/* The smaller levels are never freed. */
static cl_mem CL_API_CALL create(cl_context context, cl_mem_flags flags,
                                 const cl_image_format *format, const cl_image_desc *given,
                                 void *host, cl_int *errcode_ret) {
    if (!given || given->num_mip_levels < 2)
        return real.clCreateImage(context, flags, format, given, host, errcode_ret);
    if (host || given->num_mip_levels > MAX_LEVELS)
        return fail(CL_INVALID_VALUE, errcode_ret);
    struct mipmap mipmap = {.axis = given->image_type == CL_MEM_OBJECT_IMAGE3D ? 3 : 2};
    cl_image_desc desc = *given;
    desc.num_mip_levels = 0;
    for (; mipmap.count < given->num_mip_levels; mipmap.count++) {
        cl_mem level = real.clCreateImage(context, flags, format, &desc, NULL, errcode_ret);
        if (!level)
            return NULL;
        mipmap.levels[mipmap.count] = level;
        desc.image_width = halved(desc.image_width);
        desc.image_height = halved(desc.image_height);
        desc.image_depth = halved(desc.image_depth);
    }
    table_put(&mipmaps, mipmap.levels[0], duplicate(&mipmap, sizeof mipmap));
    real.clSetMemObjectDestructorCallback(mipmap.levels[0], forget, NULL);
    return mipmap.levels[0];
}

/* The real image that an origin is in, and the origin within it. Null for a level too many. */
static cl_mem locate(cl_mem image, const size_t *origin, size_t *within) {
    memcpy(within, origin, 3 * sizeof *origin);
    const struct mipmap *mipmap = table_get(&mipmaps, image);
    if (!mipmap)
        return image;
    if (mipmap->axis == 2)
        within[2] = 0;
    return origin[mipmap->axis] < mipmap->count ? mipmap->levels[origin[mipmap->axis]] : NULL;
}

static cl_int CL_API_CALL read_level(cl_command_queue queue, cl_mem image, cl_bool blocking,
                                     const size_t *origin, const size_t *region, size_t row_pitch,
                                     size_t slice_pitch, void *host, cl_uint wait_count,
                                     const cl_event *waits, cl_event *event) {
    size_t within[3];
    cl_mem level = locate(image, origin, within);
    return real.clEnqueueReadImage(queue, level, blocking, within, region, row_pitch, slice_pitch,
                                   host, wait_count, waits, event);
}

static cl_int CL_API_CALL write_level(cl_command_queue queue, cl_mem image, cl_bool blocking,
                                      const size_t *origin, const size_t *region, size_t row_pitch,
                                      size_t slice_pitch, const void *host, cl_uint wait_count,
                                      const cl_event *waits, cl_event *event) {
    size_t within[3];
    cl_mem level = locate(image, origin, within);
    return real.clEnqueueWriteImage(queue, level, blocking, within, region, row_pitch, slice_pitch,
                                    host, wait_count, waits, event);
}

void patch_mipmaps(cl_icd_dispatch *live) {
    if (!has_bug(MIPMAPS))
        return;
    live->clCreateImage = create;
    live->clEnqueueReadImage = read_level;
    live->clEnqueueWriteImage = write_level;
}
