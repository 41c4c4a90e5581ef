// case: plain | env=POCL_MAX_PTHREAD_COUNT=1

/* Makes an image in a callback, which runs on the driver's only thread. */
#include "../image.h"

static atomic_bool is_made;

static void CL_CALLBACK make_image(cl_event event, cl_int status, void *pixels) {
    (void)event, (void)status;
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 16};
    cl_mem image = CREATE(clCreateImage, context, CL_MEM_COPY_HOST_PTR, &rgba8, &desc, pixels);
    CHECK(clReleaseMemObject(image));
    is_made = true;
}

int main(void) {
    static cl_int values[N];
    set_up();
    cl_mem buffer = new_buffer(0);
    cl_event gate = new_gate(), written;
    write_behind(gate, buffer, values, &written);
    CHECK(clSetEventCallback(written, CL_COMPLETE, make_image, new_noise(16 * 16 * 4)));
    open_gate(gate);
    CHECK(clFlush(queue));
    await_flag(&is_made);
    CHECK(clFinish(queue));
    CHECK(clReleaseEvent(written));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
