// case: written | args=written | options=--verify | plain=any | finds=error:read-only-written
//   | says=kernel#1<increment> wrote to the read-only mem#1, changing bytes 0 to 1,020
// case: legal | args=legal | options=--verify | absent=read-only-written
// case: host-writes | args=host-writes | options=--verify | absent=read-only-written
// case: other-queue | args=other-queue | options=--verify | absent=read-only-written

/* A kernel changes a buffer that was created read-only. In the legal modes the buffer is not
 * read-only, or the host changes it between launches that are all enqueued behind a gate. */
#include "../common.h"

static void write_between_launches(cl_mem buffer) {
    cl_command_queue writer = mode_is("other-queue") ? new_queue(0) : queue;
    cl_kernel kernel = build_kernel(
        "add", "kernel void add(global const int *from, global int *to) {\n"
               "    to[get_global_id(0)] += from[get_global_id(0)];\n"
               "}\n");
    cl_mem sums = new_buffer(0);
    set_mem_arg(kernel, 0, buffer);
    set_mem_arg(kernel, 1, sums);
    cl_event gate = new_gate(), last = gate;
    for (cl_int value = 1; value <= 20; value++) {
        cl_event launched;
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, NULL, 1, &last,
                                     &launched));
        CHECK(clEnqueueFillBuffer(writer, buffer, &value, sizeof value, 0, BYTES, 1, &launched,
                                  &last));
    }
    CHECK(clFlush(queue));
    open_gate(gate);
    CHECK(clFinish(writer));
    require_buffer(sums, 190);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "written legal host-writes other-queue");
    set_up();
    static cl_int values[N];
    cl_mem_flags access = mode_is("legal") ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
    cl_mem buffer = CREATE(clCreateBuffer, context, access | CL_MEM_COPY_HOST_PTR, BYTES, values);
    if (mode_is("host-writes") || mode_is("other-queue")) {
        write_between_launches(buffer);
    } else {
        cl_kernel kernel = build_increment();
        set_mem_arg(kernel, 0, buffer);
        launch(queue, kernel, NULL);
        require_buffer(buffer, 1);
        CHECK(clReleaseKernel(kernel));
    }
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
