/* What the driver and the loader of cl_khr_icd 2.0 agree on. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl_layer.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define TAG ((intptr_t)0x4F50454E434C3331)

#define DISPATCHED(X)                                                             \
    X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext) \
    X(clCreateBuffer) X(clReleaseMemObject) X(clReleaseContext)

struct object {
    cl_icd_dispatch *table;
    /* The loader's. */
    void *data;
};

typedef void (*notify_fn)(const char *, const void *, size_t, void *);
