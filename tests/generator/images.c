/* Steps on images. */
#include "generator.h"

/* Each keeps any bits that are written to it. */
static const struct {
    cl_image_format format;
    size_t pixel;
} FORMATS[] = {
    {{CL_RGBA, CL_UNSIGNED_INT8}, 4},   {{CL_RGBA, CL_UNSIGNED_INT16}, 8},
    {{CL_RGBA, CL_UNSIGNED_INT32}, 16}, {{CL_R, CL_UNSIGNED_INT8}, 1},
    {{CL_RGBA, CL_UNORM_INT8}, 4},      {{CL_BGRA, CL_UNORM_INT8}, 4},
};

static const cl_mem_object_type TYPES[] = {CL_MEM_OBJECT_IMAGE2D,       CL_MEM_OBJECT_IMAGE2D,
                                           CL_MEM_OBJECT_IMAGE3D,       CL_MEM_OBJECT_IMAGE1D,
                                           CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY,
                                           CL_MEM_OBJECT_IMAGE1D_BUFFER};

static bool is_supported(const Shape *shape) {
    cl_image_format formats[512];
    cl_uint count;
    CHECK(clGetSupportedImageFormats(context, CL_MEM_READ_WRITE, shape->type, 0, NULL, &count));
    if (count == 0 || count > COUNT(formats))
        return false;
    CHECK(clGetSupportedImageFormats(context, CL_MEM_READ_WRITE, shape->type, count, formats,
                                     OR_NULL(&count)));
    for (cl_uint i = 0; i < count; i++)
        if (memcmp(&formats[i], &shape->format, sizeof shape->format) == 0)
            return true;
    return false;
}

static bool has_slices(const Shape *shape) {
    return shape->type == CL_MEM_OBJECT_IMAGE3D || shape->type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
}

static bool is_1d_array(const Shape *shape) {
    return shape->type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
}

static Shape any_shape(void) {
    for (;;) {
        size_t format = pick(COUNT(FORMATS));
        Shape shape = {ONE_OF(TYPES), FORMATS[format].format, FORMATS[format].pixel, {8, 1, 1}};
        shape.extent[0] += pick(30);
        if (has_slices(&shape) || is_1d_array(&shape) || shape.type == CL_MEM_OBJECT_IMAGE2D)
            shape.extent[1] = 8 + pick(10);
        if (has_slices(&shape))
            shape.extent[2] = 2 + pick(3);
        if (shape.type == CL_MEM_OBJECT_IMAGE1D_BUFFER && has_defect(NO_BUFFER_IMAGES))
            continue;
        if (is_supported(&shape))
            return shape;
    }
}

static Rect whole(const Shape *shape) {
    return (Rect){.region = {shape->extent[0], shape->extent[1], shape->extent[2]}};
}

Rect any_image_rect(const Memory *image) {
    Rect rect = whole(&image->shape);
    if (me->lapse || one_in(3))
        return rect;
    for (int i = 0; i < 3; i++) {
        rect.origin[i] = pick(rect.region[i]);
        rect.region[i] = 1 + pick(rect.region[i] - rect.origin[i]);
    }
    return rect;
}

/* Chooses the pitches that the region has in host memory. Gives the bytes that it takes there. */
static size_t lay_out(Rect *rect, const Shape *shape, bool may_pad) {
    size_t row = rect->region[0] * shape->pixel, rows = rect->region[1];
    if (may_pad && maybe()) {
        /* Drivers disagree on which of the two pitches steps through a 1D array's layers. */
        rect->row_pitch = row += shape->pixel * pick(5);
        if (is_1d_array(shape))
            rect->slice_pitch = row;
        else if (has_slices(shape) && maybe())
            rect->slice_pitch = row * (rows += pick(3));
    }
    return row * rows * rect->region[2];
}

static cl_image_desc describe(const Shape *shape, const Rect *layout) {
    cl_image_desc description = {.image_type = shape->type,
                                 .image_width = shape->extent[0],
                                 .image_row_pitch = layout->row_pitch,
                                 .image_slice_pitch = layout->slice_pitch};
    if (is_1d_array(shape))
        description.image_array_size = shape->extent[1];
    else
        description.image_height = shape->extent[1];
    if (shape->type == CL_MEM_OBJECT_IMAGE3D)
        description.image_depth = shape->extent[2];
    else if (has_slices(shape))
        description.image_array_size = shape->extent[2];
    return description;
}

static cl_mem create_image(cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *d, void *host) {
    const cl_mem_properties none[] = {0};
    bool is_plain = !d->buffer && !d->num_mip_levels;
    if (is_plain && d->image_type == CL_MEM_OBJECT_IMAGE2D && one_in(3))
        return CREATE(clCreateImage2D, context, flags, format, d->image_width, d->image_height,
                      d->image_row_pitch, host);
    if (is_plain && d->image_type == CL_MEM_OBJECT_IMAGE3D && maybe())
        return CREATE(clCreateImage3D, context, flags, format, d->image_width, d->image_height,
                      d->image_depth, d->image_row_pitch, d->image_slice_pitch, host);
    if (device.version >= 300 && maybe())
        return CREATE(clCreateImageWithProperties, context, OR_NULL(none), flags, format, d, host);
    return CREATE(clCreateImage, context, flags, format, d, host);
}

static void fill(Memory *image, Rect rect) {
    union {
        cl_uint numbers[4];
        cl_float fractions[4];
    } colour;
    for (int i = 0; i < 4; i++) {
        if (image->shape.format.image_channel_data_type == CL_UNORM_INT8)
            colour.fractions[i] = maybe();
        else
            colour.numbers[i] = pick(256);
    }
    Command *command = BEGIN(WRITES(image));
    CHECK(clEnqueueFillImage(QUEUE(command), image->mem, &colour, rect.origin, rect.region,
                             EVENTS(command)));
    end(command);
}

static void transfer(Memory *image, Rect rect, bool writes) {
    size_t size = lay_out(&rect, &image->shape, true);
    Command *command = BEGIN({image, writes});
    if (writes)
        CHECK(clEnqueueWriteImage(QUEUE(command), image->mem, blocking_write(command), rect.origin,
                                  rect.region, rect.row_pitch, rect.slice_pitch,
                                  host_source(command, size), EVENTS(command)));
    else
        CHECK(clEnqueueReadImage(QUEUE(command), image->mem, blocking(command), rect.origin,
                                 rect.region, rect.row_pitch, rect.slice_pitch,
                                 host_destination(command, size), EVENTS(command)));
    end(command);
}

static Memory *new_image_over_buffer(const Shape *shape) {
    Memory *buffer = new_buffer();
    cl_image_desc description = describe(shape, &(Rect){0});
    description.buffer = buffer->mem;
    cl_mem mem = create_image(0, &shape->format, &description, NULL);
    return add_memory(
        (Memory){.kind = IMAGE, .mem = mem, .size = buffer->size, .shape = *shape, .root = buffer});
}

Memory *new_image_like(const Shape *shape) {
    if (shape->type == CL_MEM_OBJECT_IMAGE1D_BUFFER)
        return new_image_over_buffer(shape);
    const cl_mem_flags sources[] = {0, 0, CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
    cl_mem_flags source = ONE_OF(sources);
    Rect layout = whole(shape);
    size_t size = lay_out(&layout, shape, source && !has_defect(IGNORES_NEW_IMAGE_PITCHES));
    void *host = source ? lend_host_memory(size) : NULL;
    cl_image_desc description = describe(shape, &layout);
    cl_mem mem = create_image(CL_MEM_READ_WRITE | source, &shape->format, &description, host);
    Memory *image = add_memory((Memory){.kind = IMAGE, .mem = mem, .size = size, .shape = *shape});

    if (source == CL_MEM_USE_HOST_PTR)
        return_when_destroyed(mem, host);
    else
        free(host);
    if (!source && maybe())
        fill(image, whole(shape));
    else if (!source)
        transfer(image, whole(shape), true);
    return image;
}

Memory *new_image(void) {
    Shape shape = any_shape();
    return new_image_like(&shape);
}

void make_image(void) {
    new_image();
}

void write_to_image(Memory *image) {
    if (one_in(3))
        fill(image, any_image_rect(image));
    else
        transfer(image, any_image_rect(image), true);
}

void read_from_image(Memory *image) {
    transfer(image, any_image_rect(image), false);
}

void write_image(void) {
    write_to_image(any_memory(IMAGE, NULL));
}

void read_image(void) {
    read_from_image(any_memory(IMAGE, NULL));
}

void copy_image(void) {
    Memory *from = any_memory(IMAGE, NULL), *to = new_image_like(&from->shape);
    Rect rect = any_image_rect(from);
    const size_t corner[3] = {0};
    Command *command = BEGIN(READS(from), WRITES(to));
    CHECK(clEnqueueCopyImage(QUEUE(command), from->mem, to->mem, rect.origin,
                             maybe() ? rect.origin : corner, rect.region, EVENTS(command)));
    end(command);
}

void copy_between_image_and_buffer(void) {
    Memory *image = any_memory(IMAGE, NULL), *buffer = any_memory(BUFFER, image);
    Rect rect = any_image_rect(image);
    size_t size = lay_out(&rect, &image->shape, false);
    if (size > buffer->size || !can_copy_rect(buffer, buffer))
        return;
    size_t offset = any_offset(buffer, size);
    bool is_upload = maybe();
    Command *command = BEGIN({image, is_upload}, {buffer, !is_upload});
    if (is_upload)
        CHECK(clEnqueueCopyBufferToImage(QUEUE(command), buffer->mem, image->mem, offset,
                                         rect.origin, rect.region, EVENTS(command)));
    else
        CHECK(clEnqueueCopyImageToBuffer(QUEUE(command), image->mem, buffer->mem, rect.origin,
                                         rect.region, offset, EVENTS(command)));
    end(command);
}

void map_image(void) {
    const cl_map_flags all_flags[] = {CL_MAP_READ, CL_MAP_READ | CL_MAP_WRITE,
                                      CL_MAP_WRITE_INVALIDATE_REGION};
    cl_map_flags flags = ONE_OF(all_flags);
    Memory *image = any_memory(IMAGE, NULL);
    const Shape *shape = &image->shape;
    Rect rect = any_image_rect(image);
    if (is_1d_array(shape) && has_defect(MAPS_WRONG_LAYER))
        rect.origin[1] = 0;
    bool needs_slice_pitch = has_slices(shape) || is_1d_array(shape);

    Command *command = BEGIN({image, flags != CL_MAP_READ});
    char *mapped =
        CREATE(clEnqueueMapImage, QUEUE(command), image->mem, blocking(command), flags, rect.origin,
               rect.region, &rect.row_pitch,
               needs_slice_pitch ? &rect.slice_pitch : OR_NULL(&rect.slice_pitch), EVENTS(command));
    end_and_await(command);
    while_mapped(image);

    size_t row_step = is_1d_array(shape) ? rect.slice_pitch : rect.row_pitch;
    for (size_t z = 0; z < rect.region[2]; z++) {
        for (size_t y = 0; y < rect.region[1]; y++) {
            char *row = mapped + z * rect.slice_pitch + y * row_step;
            if (flags & CL_MAP_READ)
                digest_data(row, rect.region[0] * shape->pixel);
            if (flags != CL_MAP_READ)
                randomise(row, rect.region[0] * shape->pixel);
        }
    }
    unmap(image, mapped);
}

void use_image_in_kernel(void) {
    Shape shape = {CL_MEM_OBJECT_IMAGE2D, FORMATS[0].format, 4, {8 + pick(9), 8 + pick(9), 1}};
    Memory *image = new_image_like(&shape), *buffer = any_memory(BUFFER, NULL);
    bool paints = maybe();
    cl_kernel kernel = me->kernels[paints ? PAINT : SAMPLE];
    cl_sampler sampler = paints ? NULL : new_sampler();
    set_memory_argument(kernel, 0, image);
    set_memory_argument(kernel, 1, buffer);
    if (sampler)
        CHECK(clSetKernelArg(kernel, 2, sizeof sampler, &sampler));

    Command *command = BEGIN({image, paints}, {buffer, !paints});
    CHECK(clEnqueueNDRangeKernel(QUEUE(command), kernel, 2, NULL, (size_t[]){8, 8}, NULL,
                                 EVENTS(command)));
    end(command);
    if (sampler) {
        await_memory(buffer);
        CHECK(clReleaseSampler(sampler));
    }
}

/* Writes parts of an image that share no pixel, side by side. */
static void write_part(cl_mem mem, const size_t origin[4], const size_t region[3], size_t pixel) {
    Command *command = BEGIN({0});
    void *source = host_source(command, region[0] * region[1] * region[2] * pixel);
    CHECK(clEnqueueWriteImage(QUEUE(command), mem, blocking_write(command), origin, region, 0, 0,
                              source, EVENTS(command)));
    end(command);
}

void use_mip_levels(void) {
    bool is_3d = maybe();
    cl_image_desc description = {.image_type =
                                     is_3d ? CL_MEM_OBJECT_IMAGE3D : CL_MEM_OBJECT_IMAGE2D,
                                 .image_width = 8,
                                 .image_height = 8,
                                 .image_depth = is_3d ? 8 : 0,
                                 .num_mip_levels = 3};
    cl_mem mem = create_image(CL_MEM_READ_WRITE, &FORMATS[4].format, &description, NULL);
    for (size_t level = 0; level < 3; level++) {
        size_t origin[4] = {0}, side = 8 >> level;
        origin[is_3d ? 3 : 2] = level;
        write_part(mem, origin, (size_t[]){side, side, is_3d ? side : 1}, 4);
    }
    CHECK(clReleaseMemObject(mem));
}

void use_planes(void) {
    const cl_mem_flags flags =
        CL_MEM_READ_ONLY | CL_MEM_HOST_NO_ACCESS | CL_MEM_ACCESS_FLAGS_UNRESTRICTED_INTEL;
    cl_image_desc whole = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 64, .image_height = 64};
    cl_mem nv12 = CREATE(clCreateImage, context, flags,
                         &(cl_image_format){CL_NV12_INTEL, CL_UNORM_INT8}, &whole, NULL);
    for (size_t index = 0; index < 2; index++) {
        cl_image_desc part = {.image_type = whole.image_type, .image_depth = index, .buffer = nv12};
        cl_image_format format = {index == 0 ? CL_R : CL_RG, CL_UNORM_INT8};
        cl_mem plane = CREATE(clCreateImage, context, CL_MEM_READ_WRITE, &format, &part, NULL);
        write_part(plane, (size_t[4]){0}, (size_t[]){64 >> index, 64 >> index, 1}, 1 + index);
        CHECK(clReleaseMemObject(plane));
    }
    CHECK(clReleaseMemObject(nv12));
}
