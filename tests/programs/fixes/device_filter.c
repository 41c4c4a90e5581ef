// case: first | env=POCL_DEVICES=basic pthread | args=pthread 2 | options=--fix device-filter
//   | toml=[device-filter]\nfirst = "PThread" | plain=1 | traced=0
// case: hide | env=POCL_DEVICES=basic pthread | args=pthread 1 | options=--fix device-filter
//   | toml=[device-filter]\nonly = ["cpu"]\nhide = ["basic"] | plain=1 | traced=0

/* Takes the first device in each of the usual ways. The arguments are part of the name that it must
 * have, and how many devices there must be. */
#include "../common.h"

static void require_name(cl_device_id chosen, const char *part) {
    char name[256];
    CHECK(clGetDeviceInfo(chosen, CL_DEVICE_NAME, sizeof name, name, NULL));
    REQUIRE(strstr(name, part), "the device is %s", name);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3, "usage: %s NAME COUNT", argv[0]);
    find_device();
    require_name(device, argv[1]);
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL));
    require_name(device, argv[1]);
    cl_uint count;
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count));
    REQUIRE(count == (cl_uint)atoi(argv[2]), "there are %u devices", count);

    cl_device_id devices[8];
    context = CREATE(clCreateContextFromType, NULL, CL_DEVICE_TYPE_ALL, NULL, NULL);
    CHECK(clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, NULL));
    require_name(devices[0], argv[1]);
    CHECK(clReleaseContext(context));
}
