// case: set-too-soon | args=set-too-soon | finds=error:unordered-access
// case: after-the-write | args=after-the-write | absent=unordered-access
// case: after-the-read | args=after-the-read | absent=unordered-access

/* A write and a read on two queues are each behind a user event. They are ordered if the program
 * sees one complete before it sets the other's event, whichever was enqueued first. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "set-too-soon after-the-write after-the-read");
    set_up();
    static cl_int source[N], result[N];
    cl_mem buffer = new_buffer(1);
    cl_command_queue queues[2] = {queue, new_queue(0)};
    cl_event gates[2] = {new_gate(), new_gate()};
    write_behind(gates[0], buffer, source, NULL);
    CHECK(clEnqueueReadBuffer(queues[1], buffer, CL_FALSE, 0, BYTES, result, 1, &gates[1], NULL));

    int first = mode_is("after-the-read");
    open_gate(gates[first]);
    if (!mode_is("set-too-soon"))
        CHECK(clFinish(queues[first]));
    open_gate(gates[!first]);
    CHECK(clFinish(queues[0]));
    CHECK(clFinish(queues[1]));
    if (!mode_is("set-too-soon"))
        require_all(result, first);

    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseCommandQueue(queues[1]));
    tear_down();
}
