// libs: -Wl,--as-needed

/* Opens the loader named by its argument with dlopen, and makes a few calls on every platform that
 * has a device. `linked_platforms.c` is the same program linked against the loader. */
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include "../common.h"

#include <dlfcn.h>

#ifdef LINKED
#define CL(function) function
#else
static void *loader;
#define CL(function) ((__typeof__(&function))dlsym(loader, #function))
#endif

int main(int argc, char **argv) {
    (void)argc, (void)argv;
#ifndef LINKED
    loader = dlopen(argv[1], RTLD_LAZY);
    REQUIRE(loader, "%s", dlerror());
#endif
    cl_platform_id platforms[8];
    cl_uint count;
    CHECK(CL(clGetPlatformIDs)(8, platforms, &count));
    for (cl_uint index = 0; index < count; index++) {
        char name[256];
        cl_device_id first;
        CHECK(CL(clGetPlatformInfo)(platforms[index], CL_PLATFORM_NAME, sizeof name, name, NULL));
        CHECK(CL(clGetDeviceIDs)(platforms[index], CL_DEVICE_TYPE_ALL, 1, &first, NULL));
        cl_context own = CL(clCreateContext)(NULL, 1, &first, NULL, NULL, NULL);
        CHECK(CL(clReleaseMemObject)(CL(clCreateBuffer)(own, 0, 64, NULL, NULL)));
        CHECK(CL(clReleaseContext)(own));
        printf("%s\n", name);
    }
    /* A loader passes this name on to the driver whose suffix it has. */
    REQUIRE(!CL(clGetExtensionFunctionAddress)("clNoSuchFunctionPOCL"), "a function from nowhere");
}
