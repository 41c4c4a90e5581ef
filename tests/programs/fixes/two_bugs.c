// case: both-fixes | quirk=dirty-memory,tight-memory | options=--fix zero-init,pad-buffers
//   | plain=crash | traced=0

/* A kernel reads a buffer that nothing has written, and runs past its end. */
#include "../common.h"

int main(void) {
    set_up();
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, BYTES, NULL);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N + 64}, NULL, 0, NULL, NULL));
    require_buffer(buffer, 1);
    tear_down();
}
