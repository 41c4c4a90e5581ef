/* Images created from host memory, whose bytes land flat in padded rows; and copies that fail. */
#include "quirk.h"

static size_t image_info(cl_mem image, cl_image_info name) {
    size_t value = 0;
    real.clGetImageInfo(image, name, sizeof value, &value, NULL);
    return value;
}

/* The pitch that the pitch bugs give rows of `width` pixels, or 0 where they do not apply. */
size_t padded_image_pitch(cl_mem image, size_t width, size_t *pixel_size) {
    cl_image_format format;
    if (real.clGetImageInfo(image, CL_IMAGE_FORMAT, sizeof format, &format, NULL) != CL_SUCCESS)
        return 0;
    *pixel_size = image_info(image, CL_IMAGE_ELEMENT_SIZE);
    bool has_rows = image_info(image, CL_IMAGE_HEIGHT) > 1;
    if (!has_rows || !pads_format(format) || padded_width(width) == width)
        return 0;
    return padded_width(width) * *pixel_size;
}

/* Fills each row of a slice from where a padded row would start; zeros follow the data's end. */
static void skew_slice(char *to, const char *from, size_t row_size, size_t rows, size_t pitch,
                       size_t padded_pitch) {
    size_t end = (rows - 1) * pitch + row_size;
    for (size_t y = 0; y < rows && y * padded_pitch < end; y++) {
        size_t left = end - y * padded_pitch;
        memcpy(to + y * row_size, from + y * padded_pitch, left < row_size ? left : row_size);
    }
}

/* Takes a good image, whose creation has checked the arguments, and returns it or a bad twin. */
static cl_mem spoil(cl_mem image, cl_context context, cl_mem_flags flags,
                    const cl_image_format *format, const cl_image_desc *given, const char *host) {
    if (!image || !has_bug(PITCH_CREATE) || !(flags & CL_MEM_COPY_HOST_PTR))
        return image;
    cl_image_desc desc = *given;
    size_t pixel_size, padded_pitch = padded_image_pitch(image, desc.image_width, &pixel_size);
    if (!padded_pitch)
        return image;

    size_t row_size = desc.image_width * pixel_size, rows = desc.image_height;
    size_t pitch = desc.image_row_pitch ? desc.image_row_pitch : row_size;
    size_t slice_pitch = desc.image_slice_pitch ? desc.image_slice_pitch : pitch * rows;
    size_t slices = desc.image_type == CL_MEM_OBJECT_IMAGE3D         ? desc.image_depth
                    : desc.image_type == CL_MEM_OBJECT_IMAGE2D_ARRAY ? desc.image_array_size
                                                                     : 1;
    char *skewed = allocate(row_size * rows * slices);
    for (size_t z = 0; z < slices; z++)
        skew_slice(skewed + z * rows * row_size, host + z * slice_pitch, row_size, rows, pitch,
                   padded_pitch);
    desc.image_row_pitch = desc.image_slice_pitch = 0;
    real.clReleaseMemObject(image);
    image = real.clCreateImage(context, flags, format, &desc, skewed, NULL);
    if (!image)
        die("the real driver failed", "clCreateImage");
    free(skewed);
    return image;
}

static cl_mem CL_API_CALL create_image(cl_context context, cl_mem_flags flags,
                                       const cl_image_format *format, const cl_image_desc *desc,
                                       void *host, cl_int *errcode_ret) {
    if (has_bug(PITCH_SLICES) && (flags & CL_MEM_USE_HOST_PTR) && desc) {
        cl_image_desc unpadded = *desc;
        unpadded.image_slice_pitch = 0;
        return real.clCreateImage(context, flags, format, &unpadded, host, errcode_ret);
    }
    cl_mem image = real.clCreateImage(context, flags, format, desc, host, errcode_ret);
    return spoil(image, context, flags, format, desc, host);
}

static cl_mem CL_API_CALL create_with_properties(cl_context context,
                                                 const cl_mem_properties *properties,
                                                 cl_mem_flags flags, const cl_image_format *format,
                                                 const cl_image_desc *desc, void *host,
                                                 cl_int *errcode_ret) {
    cl_mem image = real.clCreateImageWithProperties(context, properties, flags, format, desc, host,
                                                    errcode_ret);
    return spoil(image, context, flags, format, desc, host);
}

static cl_mem CL_API_CALL create_2d(cl_context context, cl_mem_flags flags,
                                    const cl_image_format *format, size_t width, size_t height,
                                    size_t pitch, void *host, cl_int *errcode_ret) {
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE2D, width, height, .image_row_pitch = pitch};
    return create_image(context, flags, format, &desc, host, errcode_ret);
}

static cl_mem CL_API_CALL create_3d(cl_context context, cl_mem_flags flags,
                                    const cl_image_format *format, size_t width, size_t height,
                                    size_t depth, size_t pitch, size_t slice_pitch, void *host,
                                    cl_int *errcode_ret) {
    cl_image_desc desc = {
        CL_MEM_OBJECT_IMAGE3D,           width, height, depth, .image_row_pitch = pitch,
        .image_slice_pitch = slice_pitch};
    return create_image(context, flags, format, &desc, host, errcode_ret);
}

static cl_int CL_API_CALL copy_to_buffer(cl_command_queue queue, cl_mem image, cl_mem buffer,
                                         const size_t *origin, const size_t *region, size_t offset,
                                         cl_uint wait_count, const cl_event *waits,
                                         cl_event *event) {
    cl_mem_object_type type = 0;
    real.clGetMemObjectInfo(image, CL_MEM_TYPE, sizeof type, &type, NULL);
    if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY)
        hold_queue(queue, THEN_FAIL);
    return real.clEnqueueCopyImageToBuffer(queue, image, buffer, origin, region, offset, wait_count,
                                           waits, event);
}

void patch_images(cl_icd_dispatch *live, bool is_opencl_3) {
    if (has_bug(ARRAY_COPY_FAILS))
        live->clEnqueueCopyImageToBuffer = copy_to_buffer;
    if (!has_bug(PITCH_CREATE) && !has_bug(PITCH_SLICES))
        return;
    live->clCreateImage = create_image;
    live->clCreateImage2D = create_2d;
    live->clCreateImage3D = create_3d;
    if (is_opencl_3) /* An older driver's table ends before this slot. */
        live->clCreateImageWithProperties = create_with_properties;
}
