// case: intel-gpu | env=OCL_ICD_VENDORS=/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so
//   | env=NEOReadDebugKeys=1 | env=SetCommandStreamReceiver=1 | env=ProductFamilyOverride=tgllp
//   | absent=extension-not-advertised | dumps=clGetKernelSuggestedLocalWorkSizeINTEL(queue#1
//   | dumps=clReleaseMemObject(mem#1)

/* Intel's GPU driver has a function of cl_khr_subgroups by way of cl_intel_subgroups, and some of
 * its own that no extension lists. */
#include "../common.h"

static void *look_up(const char *name) {
    void *function = clGetExtensionFunctionAddressForPlatform(platform, name);
    REQUIRE(function, "the driver has no %s", name);
    return function;
}

int main(void) {
    set_up();
    static char extensions[1 << 14];
    CHECK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL));
    REQUIRE(strstr(extensions, "cl_intel_subgroups ") && !strstr(extensions, "cl_khr_subgroups "),
            "the device has other extensions than this is about");
    cl_kernel kernel = build_increment();

    cl_int (*sub_group_info)(cl_kernel, cl_device_id, cl_uint, size_t, const void *, size_t, void *,
                             size_t *) = look_up("clGetKernelSubGroupInfoKHR");
    size_t work = 64, answer = 0;
    CHECK(sub_group_info(kernel, device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, sizeof work,
                         &work, sizeof answer, &answer, NULL));

    cl_int (*suggest)(cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *,
                      size_t *) = look_up("clGetKernelSuggestedLocalWorkSizeINTEL");
    cl_mem (*create_image)(cl_context, const cl_ulong *, cl_mem_flags, const cl_image_format *,
                           const cl_image_desc *, void *, cl_int *) =
        look_up("clCreateImageWithPropertiesINTEL");
    cl_image_desc square = {CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 8};
    cl_mem image = CREATE(create_image, context, NULL, CL_MEM_READ_WRITE,
                          &(cl_image_format){CL_RGBA, CL_UNORM_INT8}, &square, NULL);
    cl_mem buffer = new_buffer(0);
    set_mem_arg(kernel, 0, buffer);
    CHECK(suggest(queue, kernel, 1, NULL, &work, &answer));
    REQUIRE(answer && work % answer == 0, "%zu is no size of a work-group", answer);

    CHECK(clReleaseMemObject(image));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseKernel(kernel));
    tear_down();
}
