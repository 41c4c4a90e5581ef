/* Has a call refused on a kernel that it has released, or in a context with a callback. */
#include "../common.h"

static void CL_CALLBACK notify(const char *message, const void *details, size_t size, void *data) {
    (void)message, (void)details, (void)size, (void)data;
    puts("notified");
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "released notified");
    find_device();
    context = CREATE(clCreateContext, NULL, 1, &device, notify, &device);
    queue = new_queue(0);
    cl_kernel kernel = build_increment();
    cl_event gate = new_gate();
    if (mode_is("released")) {
        // The pending launch keeps it in the driver, so the call below does no harm.
        set_mem_arg(kernel, 0, new_buffer(0));
        CHECK(clEnqueueTask(queue, kernel, 1, &gate, NULL));
        CHECK(clReleaseKernel(kernel));
    }
    EXPECT(CL_INVALID_ARG_INDEX, clSetKernelArg(kernel, 9, sizeof(int), &argc));
    open_gate(gate);
    CHECK(clFinish(queue));
}
