/* Four kernels on the first OpenCL device; see driver.h. twins.cu has the same in CUDA. */
#include "driver.h"
#include <stdint.h>

/* Declared here, so that a machine with a loader and no headers can build this. */
typedef void *Handle;
enum { DEVICE_TYPE = 0x1000, DEVICE_NAME = 0x102B, TYPE_CPU = 2, READ_WRITE = 1, COPY_HOST = 32 };
#define TYPE_ALL 0xFFFFFFFFu
int clGetPlatformIDs(unsigned, Handle *, unsigned *);
int clGetDeviceIDs(Handle, uint64_t, unsigned, Handle *, unsigned *);
int clGetDeviceInfo(Handle, unsigned, size_t, void *, size_t *);
Handle clCreateContext(const intptr_t *, unsigned, const Handle *, void *, void *, int *);
Handle clCreateCommandQueue(Handle, Handle, uint64_t, int *);
Handle clCreateBuffer(Handle, uint64_t, size_t, const void *, int *);
Handle clCreateProgramWithSource(Handle, unsigned, const char *const *, const size_t *, int *);
int clBuildProgram(Handle, unsigned, const Handle *, const char *, void *, void *);
Handle clCreateKernel(Handle, const char *, int *);
int clSetKernelArg(Handle, unsigned, size_t, const void *);
int clEnqueueNDRangeKernel(Handle, Handle, unsigned, const size_t *, const size_t *, const size_t *,
                           unsigned, const Handle *, Handle *);
int clEnqueueReadBuffer(Handle, Handle, unsigned, size_t, size_t, void *, unsigned, const Handle *,
                        Handle *);
int clFinish(Handle);

#define PARAMETERS "(global const float *a, global const float *b, global float *out, int n)"

static const char *const SOURCES[KERNELS] = {
    [SAXPY] = "kernel void saxpy" PARAMETERS " {\n"
              "    int i = get_global_id(0);\n"
              "    out[i] = 2 * a[i] + b[i];\n"
              "}\n",
    [BLUR] = "float pixel(global const float *picture, int x, int y, int n) {\n"
             "    return picture[min(max(y, 0), n - 1) * n + min(max(x, 0), n - 1)];\n"
             "}\n"
             "kernel void blur" PARAMETERS " {\n"
             "    int x = get_global_id(0), y = get_global_id(1);\n"
             "    float sum = 0;\n"
             "    for (int dy = -2; dy <= 2; dy++)\n"
             "        for (int dx = -2; dx <= 2; dx++)\n"
             "            sum += pixel(a, x + dx, y + dy, n);\n"
             "    out[y * n + x] = sum / 25;\n"
             "}\n",
    [GEMM] = "kernel void gemm" PARAMETERS " {\n"
             "    local float left[16][16], right[16][16];\n"
             "    int x = get_global_id(0), y = get_global_id(1);\n"
             "    int column = get_local_id(0), row = get_local_id(1);\n"
             "    float sum = 0;\n"
             "    for (int tile = 0; tile < n; tile += 16) {\n"
             "        left[row][column] = a[y * n + tile + column];\n"
             "        right[row][column] = b[(tile + row) * n + x];\n"
             "        barrier(CLK_LOCAL_MEM_FENCE);\n"
             "        for (int k = 0; k < 16; k++)\n"
             "            sum += left[row][k] * right[k][column];\n"
             "        barrier(CLK_LOCAL_MEM_FENCE);\n"
             "    }\n"
             "    out[y * n + x] = sum;\n"
             "}\n",
    [REDUCE] = "kernel void reduce" PARAMETERS " {\n"
               "    local float sums[256];\n"
               "    int i = get_local_id(0);\n"
               "    sums[i] = a[get_global_id(0)];\n"
               "    for (int stride = 128; stride > 0; stride /= 2) {\n"
               "        barrier(CLK_LOCAL_MEM_FENCE);\n"
               "        if (i < stride)\n"
               "            sums[i] += sums[i + stride];\n"
               "    }\n"
               "    if (i == 0)\n"
               "        out[get_group_id(0)] = sums[0];\n"
               "}\n",
};

static Handle queue, function, output;

static void check(int status, const char *call) {
    if (status)
        fail(call, status);
}

#define CALL(name, ...) check(name(__VA_ARGS__), #name)
#define CREATE(handle, name, ...)                                                                  \
    do {                                                                                           \
        int status;                                                                                \
        handle = name(__VA_ARGS__, &status);                                                       \
        check(status, #name);                                                                      \
    } while (0)

static Handle first_device(void) {
    Handle platforms[16], device = NULL;
    unsigned count;
    CALL(clGetPlatformIDs, 16, platforms, &count);
    for (unsigned i = 0; i < count && i < 16; i++)
        if (!clGetDeviceIDs(platforms[i], TYPE_ALL, 1, &device, NULL))
            return device;
    fail("platforms, all without a device", count);
    return NULL;
}

static Device prepare(Kernel kernel, int n, const float *a, const float *b) {
    Handle id = first_device(), context, program, buffers[3];
    CREATE(context, clCreateContext, NULL, 1, &id, NULL, NULL);
    CREATE(queue, clCreateCommandQueue, context, id, 0);
    CREATE(program, clCreateProgramWithSource, context, 1, &SOURCES[kernel], NULL);
    CALL(clBuildProgram, program, 1, &id, "", NULL, NULL);
    CREATE(function, clCreateKernel, program, NAMES[kernel]);
    const float *data[3] = {a, b, NULL};
    for (unsigned i = 0; i < 3; i++) {
        uint64_t flags = READ_WRITE | (data[i] ? COPY_HOST : 0);
        CREATE(buffers[i], clCreateBuffer, context, flags, sizeof *a * n * n, data[i]);
        CALL(clSetKernelArg, function, i, sizeof(Handle), &buffers[i]);
    }
    CALL(clSetKernelArg, function, 3, sizeof n, &n);
    output = buffers[2];

    Device device;
    uint64_t type;
    CALL(clGetDeviceInfo, id, DEVICE_NAME, sizeof device.name, device.name, NULL);
    CALL(clGetDeviceInfo, id, DEVICE_TYPE, sizeof type, &type, NULL);
    device.is_cpu = (type & TYPE_CPU) != 0;
    return device;
}

static void launch(Kernel kernel, int n) {
    size_t square[2] = {n, n}, tile[2] = {TILE, TILE}, line = (size_t)n * n, group = GROUP;
    if (kernel == BLUR || kernel == GEMM)
        CALL(clEnqueueNDRangeKernel, queue, function, 2, NULL, square, tile, 0, NULL, NULL);
    else
        CALL(clEnqueueNDRangeKernel, queue, function, 1, NULL, &line, &group, 0, NULL, NULL);
}

static void finish(void) { CALL(clFinish, queue); }

static void download(float *out, size_t count) {
    CALL(clEnqueueReadBuffer, queue, output, 1, 0, count * sizeof *out, out, 0, NULL, NULL);
}
