/* Sets something up, makes far more calls than a small trace holds, and then goes on from there. */
#include "../common.h"

enum { CROWD = 3000, CALLS = 100000 };

static void make_many_calls(void) {
    cl_kernel kernel = build_kernel("idle", "kernel void idle(int value) {}");
    for (cl_int value = 0; value < CALLS; value++)
        CHECK(clSetKernelArg(kernel, 0, sizeof value, &value));
    CHECK(clReleaseKernel(kernel));
}

static void change_a_pending_source(cl_mem buffer) {
    static cl_int values[N];
    cl_event gate = new_gate();
    write_behind(gate, buffer, values, NULL);
    set_all(values, values[0] + 1);
    open_gate(gate);
    CHECK(clFinish(queue));
}

/* Each mistake at the end is one only because of a call at the start. */
static void remember(cl_mem buffer) {
    static cl_int values[N], host[N];
    cl_mem blank = CREATE(clCreateBuffer, context, 0, BYTES, NULL);
    cl_mem mapped = CREATE(clCreateBuffer, context, CL_MEM_ALLOC_HOST_PTR, BYTES, NULL);
    cl_mem on_host = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, host);
    void *half =
        CREATE(clEnqueueMapBuffer, queue, mapped, CL_TRUE, CL_MAP_WRITE, 0, BYTES / 2, 0, NULL, NULL);
    require_buffer(on_host, 0);
    EXPECT(CL_INVALID_VALUE, clGetDeviceInfo(device, 0x7777, 0, NULL, &(size_t){0}));
    make_many_calls();
    CHECK(clEnqueueReadBuffer(queue, blank, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    CHECK(clEnqueueWriteBuffer(queue, mapped, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, half, 0, NULL, NULL));
    require_buffer(CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, host), 0);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "remembered released-buffers leaked-buffers leaked-events leaked-queues");
    set_up();
    static cl_mem crowd[CROWD];
    cl_mem buffer = new_buffer(0);
    if (mode_is("remembered")) {
        remember(buffer);
    } else if (mode_is("leaked-events")) {
        for (int i = 0; i < CROWD; i++) {
            CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &(cl_event){NULL}));
            CHECK(clFinish(queue));
        }
        make_many_calls();
    } else if (mode_is("leaked-queues")) {
        for (int i = 0; i < 170; i++) {
            queue = new_queue(0);
            require_buffer(buffer, 0);
        }
        make_many_calls();
    } else {
        change_a_pending_source(buffer);
        for (int i = 0; i < CROWD; i++)
            crowd[i] = new_buffer(0);
        make_many_calls();
        change_a_pending_source(buffer);
        for (int i = 0; i < CROWD - 10 && mode_is("released-buffers"); i++)
            CHECK(clReleaseMemObject(crowd[i]));
    }
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
