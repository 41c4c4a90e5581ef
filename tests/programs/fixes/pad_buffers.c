// case: overrun | quirk=tight-memory | args=near | options=--fix pad-buffers | plain=crash
//   | traced=0
// case: more-padding | quirk=tight-memory | args=far | options=--fix pad-buffers | plain=crash
//   | toml=[pad-buffers]\nbytes = "64KiB" | traced=0

/* A kernel runs past its buffer's end. The buffer must look as it was asked for all the same. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "near far");
    set_up();
    cl_mem buffer = new_buffer(4);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);
    size_t items = mode_is("near") ? N + 64 : N + 8192, size;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    require_buffer(buffer, 5);

    CHECK(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
    REQUIRE(size == BYTES, "the buffer has %zu bytes", size);
    cl_int beyond, error;
    EXPECT(CL_INVALID_VALUE, clEnqueueReadBuffer(queue, buffer, CL_TRUE, BYTES, sizeof beyond,
                                                 &beyond, 0, NULL, NULL));
    clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, BYTES + 1},
                      &error);
    EXPECT(CL_INVALID_VALUE, error);
    tear_down();
}
