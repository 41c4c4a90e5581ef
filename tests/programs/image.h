/* Images, and test data in which a shift of any length shows. */
#ifndef IMAGE_H
#define IMAGE_H

#include "common.h"

static const size_t zero_origin[3] = {0, 0, 0};
static const cl_image_format rgba8 = {CL_RGBA, CL_UNORM_INT8};

static inline cl_mem new_image(cl_mem_flags flags, cl_image_format format, size_t width,
                               size_t height, void *host) {
    cl_image_desc desc = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = width, .image_height = height};
    return CREATE(clCreateImage, context, flags, &format, &desc, host);
}

static inline unsigned char *new_noise(size_t size) {
    unsigned char *bytes = allocate(size);
    cl_uint state = 1;
    for (size_t i = 0; i < size; i++) {
        state = state * 1664525 + 1013904223;
        bytes[i] = state >> 24;
    }
    return bytes;
}

/* As floats and halves too, these bytes are ordinary numbers. */
static inline unsigned char *new_tame_noise(size_t size) {
    unsigned char *bytes = new_noise(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = 16 + bytes[i] % 96;
    return bytes;
}

static inline void require_rows(const unsigned char *actual, size_t actual_pitch,
                                const unsigned char *expected, size_t expected_pitch,
                                size_t row_size, size_t rows) {
    for (size_t y = 0; y < rows; y++)
        REQUIRE(memcmp(actual + y * actual_pitch, expected + y * expected_pitch, row_size) == 0,
                "row %zu came back wrong", y);
}

#endif
