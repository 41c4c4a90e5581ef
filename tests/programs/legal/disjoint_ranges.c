// case: offsets | args=offsets | absent=unordered-access
// case: sub-buffers | args=sub-buffers | absent=unordered-access

/* Two queues write the two halves of a buffer, with no order between them. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "offsets sub-buffers");
    set_up();
    cl_int values[N];
    set_all(values, 9);
    cl_command_queue queues[2] = {new_queue(0), new_queue(0)};
    cl_mem buffer = new_buffer(0), parts[2];

    cl_event gate = new_gate();
    for (int i = 0; i < 2; i++) {
        cl_buffer_region half = {i * BYTES / 2, BYTES / 2};
        parts[i] = CREATE(clCreateSubBuffer, buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &half);
        cl_mem target = mode_is("offsets") ? buffer : parts[i];
        size_t offset = mode_is("offsets") ? half.origin : 0;
        CHECK(clEnqueueWriteBuffer(queues[i], target, CL_FALSE, offset, half.size, values, 1,
                                   &gate, NULL));
        CHECK(clFlush(queues[i]));
    }
    open_gate(gate);
    for (int i = 0; i < 2; i++) {
        CHECK(clFinish(queues[i]));
        CHECK(clReleaseCommandQueue(queues[i]));
        CHECK(clReleaseMemObject(parts[i]));
    }

    require_buffer(buffer, 9);
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
