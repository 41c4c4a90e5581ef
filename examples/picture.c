/* Uploads a test card from padded rows, as a video decoder leaves them, fades a histogram on the
 * side, reads the card back and compares. It is correct: docs/walkthrough.md runs it on a driver that
 * is not. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

enum { WIDTH = 240, HEIGHT = 135, STRIDE = 256, BINS = 64 };

static cl_uchar4 card[HEIGHT][STRIDE], back[HEIGHT][WIDTH];
static const char *source = "kernel void fade(global uint *p) { p[get_global_id(0)] /= 2; }";

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return fputs("no OpenCL device\n", stderr), 2;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    cl_kernel fade = clCreateKernel(program, "fade", NULL);

    cl_uint bins[BINS] = {0};
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            card[y][x] = (cl_uchar4){{x, y, (x / 30 + y / 27) % 2 * 255, 255}};
            bins[(x + y) % BINS]++;
        }
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, WIDTH, HEIGHT, .image_row_pitch = sizeof card[0]};
    cl_mem image = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, card, NULL);

    cl_mem histogram = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof bins, bins, NULL);
    for (int pass = 0; pass < 8; pass++) {
        clSetKernelArg(fade, 0, sizeof histogram, &histogram);
        clEnqueueNDRangeKernel(queue, fade, 1, NULL, &(size_t){BINS}, NULL, 0, NULL, NULL);
    }

    size_t corner[3] = {0}, region[3] = {WIDTH, HEIGHT, 1};
    clEnqueueReadImage(queue, image, CL_TRUE, corner, region, 0, 0, back, 0, NULL, NULL);
    int wrong = 0;
    for (int y = 0; y < HEIGHT; y++)
        wrong += memcmp(back[y], card[y], sizeof back[y]) != 0;
    printf("%d of %d rows are wrong\n", wrong, HEIGHT);

    clReleaseMemObject(histogram);
    clReleaseMemObject(image);
    clReleaseKernel(fade);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return wrong != 0;
}
