/* Gives device USM as the host pointer of transfers, which cl_intel_unified_shared_memory allows. */
#include "steps.h"

#include <CL/cl_ext.h>

enum { LARGE = 64 << 10 };

static Work work;
static cl_mem large;

static void transfer(cl_bool blocks, void *usm) {
    const size_t origin[3] = {0}, region[3] = {SIDE, SIDE, 1};
    cl_command_queue on = work.queue;
    if (mode_is("buffer")) {
        CHECK(clEnqueueReadBuffer(on, work.buffer, blocks, 0, BYTES, usm, 0, NULL, NULL));
        CHECK(clEnqueueWriteBuffer(on, work.buffer, blocks, 0, BYTES, usm, 0, NULL, NULL));
        CHECK(clEnqueueWriteBuffer(on, large, blocks, 0, LARGE, usm, 0, NULL, NULL));
        CHECK(clEnqueueReadBuffer(on, large, blocks, 0, LARGE, usm, 0, NULL, NULL));
    } else {
        CHECK(clEnqueueReadImage(on, work.image, blocks, origin, region, 0, 0, usm, 0, NULL, NULL));
        CHECK(clEnqueueWriteImage(on, work.image, blocks, origin, region, 0, 0, usm, 0, NULL, NULL));
    }
    CHECK(clFinish(on));
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "buffer image");
    find_device();
    step_create(&work);
    clDeviceMemAllocINTEL_fn allocate_on_device;
    *(void **)&allocate_on_device =
        clGetExtensionFunctionAddressForPlatform(platform, "clDeviceMemAllocINTEL");
    REQUIRE(allocate_on_device, "the driver has no USM");
    void *usm = CREATE(allocate_on_device, work.context, device, NULL, LARGE, 0);
    large = CREATE(clCreateBuffer, work.context, 0, LARGE, NULL);
    transfer(CL_TRUE, usm);
    transfer(CL_FALSE, usm);
    puts("done");
}
