// case: unordered | args=unordered | finds=error:unordered-access
//   | says=clEnqueueFillImage and clEnqueueReadImage touch mem#1 with no order between them
// case: mapped | args=mapped | finds=error:use-while-mapped
//   | says=clEnqueueReadImage reads mem#1 while it is mapped for writing
// case: blank | args=blank | finds=warning:uninitialised-read
// case: outside | args=outside | finds=note:call-failed | says=are no box inside mem#1, which is 16 × 16
// case: legal-unordered | args=unordered beside | absent=unordered-access
// case: legal-mapped | args=mapped beside | absent=use-while-mapped

/* The left half of an image is in use, and a read takes columns that overlap it or lie beside it.
 * Either way the two share every row. */
#include "../common.h"

enum { SIDE = 16 };

int main(int argc, char **argv) {
    read_mode(argc, argv, "unordered mapped blank outside");
    set_up();
    static cl_int pixels[SIDE * SIDE];
    const cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    const cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, .image_width = SIDE, .image_height = SIDE};
    cl_mem image = CREATE(clCreateImage, context, mode_is("blank") ? 0 : CL_MEM_COPY_HOST_PTR,
                          &format, &shape, mode_is("blank") ? NULL : pixels);
    const size_t left[3] = {0}, half[3] = {SIDE / 2, SIDE, 1};
    const size_t from[3] = {mode_is("outside") ? SIDE - 1 : SIDE / 2 - (argc == 2)};

    cl_command_queue other = new_queue(0);
    void *mapped = NULL;
    if (mode_is("unordered"))
        CHECK(clEnqueueFillImage(other, image, (float[4]){0}, left, half, 0, NULL, NULL));
    if (mode_is("mapped"))
        mapped = CREATE(clEnqueueMapImage, queue, image, CL_TRUE, CL_MAP_WRITE, left, half,
                        &(size_t){0}, NULL, 0, NULL, NULL);
    EXPECT(mode_is("outside") ? CL_INVALID_VALUE : CL_SUCCESS,
           clEnqueueReadImage(queue, image, CL_TRUE, from, half, 0, 0, pixels, 0, NULL, NULL));
    if (mapped)
        CHECK(clEnqueueUnmapMemObject(queue, image, mapped, 0, NULL, NULL));

    CHECK(clFinish(other));
    CHECK(clReleaseCommandQueue(other));
    CHECK(clReleaseMemObject(image));
    tear_down();
}
