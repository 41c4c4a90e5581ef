// libs: -lEGL -lGL
// case: copied | options=--fix interop-copy | plain=1 | traced=0
// case: guarded | options=--fix interop-copy,guard-handles,finish-after-enqueue | plain=1 | traced=0

/* The event of an acquire of nothing is one like any other, and leaves nothing to the next event that
 * has its address. */
#include "../gl.h"

int main(void) {
    static cl_int values[N];
    open_gl();
    open_context(gl_properties);
    cl_mem buffer = new_buffer(0);
    /* More than `guard-handles` keeps. */
    for (int round = 0; round < 2000; round++) {
        cl_event gate = new_gate(), acquired, written;
        CHECK(clEnqueueAcquireGLObjects(queue, 0, NULL, 1, &gate, &acquired));
        open_gate(gate);
        CHECK(clWaitForEvents(1, &acquired));
        CHECK(clReleaseEvent(acquired));
        CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, BYTES, values, 0, NULL, &written));
        require_command_type(written, CL_COMMAND_WRITE_BUFFER);
    }
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
