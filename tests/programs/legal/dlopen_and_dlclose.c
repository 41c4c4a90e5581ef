// libs: -Wl,--as-needed
// case: legal

/* Opens the loader at run time, uses it and closes it, twice. No OpenCL function is linked. */
#include "../common.h"

#include <dlfcn.h>

#define DYNAMIC(name) ((__typeof__(&name))symbol(#name))

static void *loader;

static void *symbol(const char *name) {
    void *function = dlsym(loader, name);
    REQUIRE(function, "%s", dlerror());
    return function;
}

static void round_trip(cl_int value) {
    CHECK(DYNAMIC(clGetPlatformIDs)(1, &platform, NULL));
    CHECK(DYNAMIC(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = CREATE(DYNAMIC(clCreateContext), NULL, 1, &device, NULL, NULL);
    queue = CREATE(DYNAMIC(clCreateCommandQueue), context, device, 0);
    cl_int sent[N], received[N];
    set_all(sent, value);
    cl_mem buffer = CREATE(DYNAMIC(clCreateBuffer), context, CL_MEM_COPY_HOST_PTR, BYTES, sent);
    CHECK(DYNAMIC(clEnqueueReadBuffer)(queue, buffer, CL_TRUE, 0, BYTES, received, 0, NULL, NULL));
    require_all(received, value);
    CHECK(DYNAMIC(clReleaseMemObject)(buffer));
    CHECK(DYNAMIC(clReleaseCommandQueue)(queue));
    CHECK(DYNAMIC(clReleaseContext)(context));
}

int main(void) {
    for (int round = 1; round <= 2; round++) {
        loader = dlopen("libOpenCL.so.1", RTLD_NOW);
        REQUIRE(loader, "%s", dlerror());
        round_trip(round);
        REQUIRE(dlclose(loader) == 0, "%s", dlerror());
    }
}
