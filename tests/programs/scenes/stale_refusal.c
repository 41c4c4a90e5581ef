/* Has a call refused on a kernel that it has released, or in a context with a callback. */
#include "../common.h"

static void CL_CALLBACK notify(const char *message, const void *details, size_t size, void *data) {
    (void)message, (void)details, (void)size, (void)data;
    puts("notified");
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "released notified");
    find_device();
    context = CREATE(clCreateContext, NULL, 1, &device, mode_is("notified") ? notify : NULL, &device);
    cl_kernel kernel = build_increment();
    if (mode_is("released"))
        CHECK(clReleaseKernel(kernel));
    return clSetKernelArg(kernel, 9, sizeof(int), &argc) == CL_SUCCESS;
}
