// case: legal | absent=leak,exit-with-work-pending

/* An exit handler collects the last result and releases everything. */
#include "../common.h"

#include <unistd.h>

static cl_mem buffer;

/* A handler must not call exit, as a failed CHECK would. */
static void collect(void) {
    cl_int first = 0;
    if (clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL) ||
        first != 8 || clReleaseMemObject(buffer) || clReleaseCommandQueue(queue) ||
        clReleaseContext(context)) {
        fputs("OpenCL did not work in an exit handler\n", stderr);
        _exit(1);
    }
}

int main(void) {
    set_up();
    buffer = new_buffer(0);
    static cl_int values[N];
    set_all(values, 8);
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    atexit(collect);
}
