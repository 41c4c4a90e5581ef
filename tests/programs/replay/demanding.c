// case: runs | options=--capture

/* Needs work-groups of 2,048 items, and finds that out by trying larger ones first. A test that
 * defines PICKY from outside makes its first build fail too. */
#include "../common.h"

int main(void) {
    set_up();
    build_kernel("idle", "#ifdef PICKY\n"
                         "#error no such feature here, see #999\n"
                         "#endif\n"
                         "kernel void idle(void) {}");
    cl_kernel kernel = build_kernel("first", "kernel void first(global int *data) {\n"
                                             "    if (get_global_id(0) + get_global_id(1) == 0)\n"
                                             "        data[0] = 1;\n"
                                             "}");
    set_mem_arg(kernel, 0, new_buffer(0));
    size_t huge[2] = {1024, 1024}, large[2] = {64, 32};
    EXPECT(CL_INVALID_WORK_GROUP_SIZE,
           clEnqueueNDRangeKernel(queue, kernel, 2, NULL, huge, huge, 0, NULL, NULL));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, large, large, 0, NULL, NULL));
    tear_down();
}
