// case: rect | args=rect | options=--fix snapshot-writes | plain=1 | traced=0
//   | finds=error:host-memory-changed
// case: pending-map | args=map | options=--fix snapshot-writes
//   | says=a command may still write its source

/* Pending writes: of a box of host memory that then changes, and of what a pending map will hold. */
#include "../image.h"

static void write_box(cl_event gate) {
    enum { PITCH = 48, SLICE = 10 * PITCH, SIZE = 4 * SLICE, WIDTH = 20, ROWS = 3, SLICES = 2 };
    unsigned char *source = new_noise(SIZE), *expected = new_noise(SIZE), result[BYTES];
    cl_mem buffer = new_buffer(0);
    CHECK(clEnqueueWriteBufferRect(queue, buffer, CL_FALSE, zero_origin, (size_t[]){5, 2, 1},
                                   (size_t[]){WIDTH, ROWS, SLICES}, 0, 0, PITCH, SLICE, source, 1,
                                   &gate, NULL));
    memset(source, 0, SIZE);
    open_gate(gate);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, result, 0, NULL, NULL));
    for (size_t z = 0; z < SLICES; z++)
        require_rows(result + z * WIDTH * ROWS, WIDTH, expected + 5 + 2 * PITCH + (1 + z) * SLICE,
                     PITCH, WIDTH, ROWS);
}

static void write_mapped(cl_event gate) {
    cl_mem from = new_buffer(0), to = new_buffer(0);
    CHECK(clEnqueueFillBuffer(queue, from, &(cl_int){7}, sizeof(cl_int), 0, BYTES, 1, &gate, NULL));
    cl_int *mapped =
        CREATE(clEnqueueMapBuffer, queue, from, CL_FALSE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL);
    write_behind(NULL, to, mapped, NULL);
    open_gate(gate);
    require_buffer(to, 7);
    CHECK(clEnqueueUnmapMemObject(queue, from, mapped, 0, NULL, NULL));
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "rect map");
    set_up();
    (mode_is("rect") ? write_box : write_mapped)(new_gate());
    tear_down();
}
