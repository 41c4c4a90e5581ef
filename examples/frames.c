/* Brightens a few frames on an OpenCL device. It has a common bug, which many drivers hide:
 * `scripts/demo` runs it under cltap. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

enum { FRAMES = 4, PIXELS = 640 * 360 };

static unsigned char frame[PIXELS];
static const char *source = "kernel void brighten(global uchar *p) { p[get_global_id(0)] += 10; }";

static cl_device_id first_device(void) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device = NULL;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint index = 0; index < count && !device; index++)
        clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    return device;
}

int main(void) {
    cl_device_id device = first_device();
    if (!device)
        return fputs("no OpenCL device\n", stderr), 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "brighten", NULL);

    cl_mem buffers[FRAMES];
    for (int n = 0; n < FRAMES; n++) {
        buffers[n] = clCreateBuffer(context, CL_MEM_READ_WRITE, PIXELS, NULL, NULL);
        memset(frame, 50 * n, PIXELS);
        clEnqueueWriteBuffer(queue, buffers[n], CL_FALSE, 0, PIXELS, frame, 0, NULL, NULL);
        clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[n]);
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){PIXELS}, NULL, 0, NULL, NULL);
    }
    clFinish(queue);

    for (int n = 0; n < FRAMES; n++) {
        unsigned char pixel = 0;
        clEnqueueReadBuffer(queue, buffers[n], CL_TRUE, PIXELS - 1, 1, &pixel, 0, NULL, NULL);
        printf("frame %d: brightness %d, expected %d\n", n, pixel, 50 * n + 10);
        clReleaseMemObject(buffers[n]);
    }
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
