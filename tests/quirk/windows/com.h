/* What planes.h and resources.h share. */
#ifndef QUIRK_COM_H
#define QUIRK_COM_H

#include <CL/cl.h>
#include <string.h>
#include <windows.h>

#define COM(object, method, ...) (object)->lpVtbl->method(object, ##__VA_ARGS__)

enum direction { READ, WRITE };

/* A plane or a subresource. A buffer is one row of bytes. */
struct extent {
    size_t region[3], row_size, size;
    cl_image_format format;
};

static inline struct extent extent_of(size_t width, size_t height, size_t depth, size_t pixel_size,
                                      cl_image_format format) {
    size_t row_size = width * pixel_size;
    return (struct extent){{width, height, depth}, row_size, row_size * height * depth, format};
}

static inline void move_rows(struct extent extent, char *mapped, size_t pitch, size_t slice_pitch,
                             enum direction direction, char *bytes) {
    for (size_t z = 0; z < extent.region[2]; z++) {
        for (size_t y = 0; y < extent.region[1]; y++, bytes += extent.row_size) {
            char *row = mapped + z * slice_pitch + y * pitch;
            memcpy(direction == READ ? bytes : row, direction == READ ? row : bytes,
                   extent.row_size);
        }
    }
}

#endif
