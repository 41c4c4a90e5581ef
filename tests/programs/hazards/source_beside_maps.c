// case: changed | args=changed | plain=any | finds=error:host-memory-changed
// case: source-is-mapped | args=source-is-mapped | absent=host-memory-changed

/* A map, an unmap and a free are pending beside a write. They explain a change of its source only
 * where that is the mapped memory. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "changed source-is-mapped");
    set_up();
    static cl_int own[N];
    cl_mem mapped = new_buffer(1), target = new_buffer(0);
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    REQUIRE(shared, "the device has no SVM");

    cl_event gate = new_gate();
    cl_int two = 2;
    CHECK(clEnqueueFillBuffer(queue, mapped, &two, sizeof two, 0, BYTES, 1, &gate, NULL));
    cl_int *view =
        CREATE(clEnqueueMapBuffer, queue, mapped, CL_FALSE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL);
    cl_event write;
    write_behind(NULL, target, mode_is("changed") ? own : view, &write);
    CHECK(clEnqueueUnmapMemObject(queue, mapped, view, 0, NULL, NULL));
    CHECK(clEnqueueSVMFree(queue, 1, &shared, NULL, NULL, 0, NULL, NULL));
    set_all(own, 2);
    CHECK(clFlush(queue));
    open_gate(gate);
    poll_event(write);
    require_buffer(target, 2);

    CHECK(clReleaseEvent(write));
    CHECK(clReleaseMemObject(mapped));
    CHECK(clReleaseMemObject(target));
    tear_down();
}
