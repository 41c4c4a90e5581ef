// case: answers | options=--fix override-info | plain=1 | traced=0
//   | toml=[[override-info]]\ndevice = "cpu"\nCL_DEVICE_NAME = "Other"\nCL_DEVICE_MAX_WORK_ITEM_SIZES = [4, 2, 1]\nremove-extensions = ["cl_khr_fp64"]\nadd-extensions = "cl_new"\nCL_KERNEL_WORK_GROUP_SIZE = 4\n[[override-info]]\ndevice = "gpu"\nCL_DEVICE_NAME = "Wrong"

/* Insists on answers that the driver does not give. */
#include "../common.h"

int main(void) {
    set_up();
    static char text[1 << 14];
    size_t size, sizes[3];
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof text, text, &size));
    REQUIRE(strcmp(text, "Other") == 0 && size == sizeof "Other", "the device is %s", text);
    EXPECT(CL_INVALID_VALUE, clGetDeviceInfo(device, CL_DEVICE_NAME, size - 1, text, NULL));
    CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sizes, sizes, NULL));
    REQUIRE(sizes[0] == 4 && sizes[1] == 2 && sizes[2] == 1, "the sizes start with %zu", sizes[0]);
    CHECK(clGetKernelWorkGroupInfo(build_increment(), NULL, CL_KERNEL_WORK_GROUP_SIZE, sizeof size,
                                   &size, NULL));
    REQUIRE(size == 4, "a group may have %zu items", size);

    const cl_device_info lists[] = {CL_DEVICE_EXTENSIONS, CL_DEVICE_EXTENSIONS_WITH_VERSION};
    for (int i = 0; i < 2; i++) {
        CHECK(clGetDeviceInfo(device, lists[i], 0, NULL, &size));
        CHECK(clGetDeviceInfo(device, lists[i], size, text, NULL));
        REQUIRE(!memmem(text, size, "cl_khr_fp64", 11) && memmem(text, size, "cl_new", 7) &&
                    memmem(text, size, "cl_khr_byte_addressable_store", 29),
                "list %d is wrong", i);
    }
    tear_down();
}
