/* Makes the same calls by two paths, one of them through an inlined function; polls for a while;
 * and then makes two calls that fail. */
#include "../common.h"

static cl_int values[N];

static __attribute__((noinline)) void upload(cl_event gate, cl_mem buffer) {
    CHECK(clRetainMemObject(buffer));
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, BYTES, values, 1, &gate, NULL));
    CHECK(clReleaseMemObject(buffer));
}

static inline __attribute__((always_inline)) void inlined(cl_event gate, cl_mem buffer) {
    upload(gate, buffer);
    values[0]++;
}

static __attribute__((noinline)) void first_path(cl_event gate, cl_mem buffer) {
    inlined(gate, buffer);
}

static __attribute__((noinline)) void second_path(cl_event gate, cl_mem buffer) {
    upload(gate, buffer);
    values[1] = 0;
}

int main(void) {
    set_up();
    cl_mem buffer = new_buffer(0);
    cl_event gate = new_gate();
    for (int round = 0; round < 3; round++) {
        first_path(gate, buffer);
        second_path(gate, buffer);
    }
    for (int poll = 0; poll < 50; poll++)
        status_of(gate);
    open_gate(gate);
    EXPECT(CL_INVALID_VALUE, clGetDeviceInfo(device, 0, 0, NULL, NULL));
    EXPECT(CL_INVALID_VALUE, clGetContextInfo(context, 0, 0, NULL, NULL));
    CHECK(clFinish(queue));
    release_mem(buffer);
    tear_down();
}
