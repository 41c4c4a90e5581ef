// case: launches | args=launches | finds=note:call-failed
// case: transfers | args=transfers | finds=note:call-failed

/* Breaks one condition of the specification after another. For each call that the driver refuses, it
 * prints the reason to expect, with numbers that it has worked out itself. */
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include "../common.h"

#define WHY(call, ...)           \
    do {                         \
        if ((call) != 0) {       \
            printf(__VA_ARGS__); \
            printf("\n");        \
        }                        \
    } while (0)
#define MAKE(function, ...) (function(__VA_ARGS__, &create_error), create_error)
#define SIZES(...) ((const size_t[3]){__VA_ARGS__})
#define NO_EVENTS 0, NULL, NULL

static char host[1 << 16];

static size_t limit(cl_device_info name) {
    size_t values[16] = {0};
    CHECK(clGetDeviceInfo(device, name, sizeof values, values, NULL));
    return values[0];
}

static cl_mem buffer_with(cl_mem_flags flags) {
    return CREATE(clCreateBuffer, context, flags | CL_MEM_COPY_HOST_PTR, 512, host);
}

static cl_int try_image(cl_channel_order order, cl_channel_type type, cl_image_desc description,
                        void *pixels) {
    return MAKE(clCreateImage, context, pixels ? CL_MEM_COPY_HOST_PTR : 0,
                &(cl_image_format){order, type}, &description, pixels);
}

static cl_image_desc flat(size_t width, size_t height, size_t pitch) {
    return (cl_image_desc){.image_type = CL_MEM_OBJECT_IMAGE2D,
                           .image_width = width,
                           .image_height = height,
                           .image_row_pitch = pitch};
}

static cl_mem image_with(cl_mem_flags flags, cl_channel_type type) {
    cl_image_desc description = flat(16, 8, 0);
    return CREATE(clCreateImage, context, flags | CL_MEM_COPY_HOST_PTR,
                  &(cl_image_format){CL_RGBA, type}, &description, host);
}

static cl_int try_launch(cl_kernel kernel, cl_uint dimensions, const size_t *all,
                         const size_t *group) {
    return clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, all, group, NO_EVENTS);
}

static void launches(void) {
    cl_kernel kernel = build_kernel("blur", "kernel void blur(global float *out, int radius) {}");
    set_mem_arg(kernel, 0, buffer_with(0));
    WHY(try_launch(kernel, 1, SIZES(8), NULL), "argument 1 of kernel#1<blur> (`int radius`) has not");
    CHECK(clSetKernelArg(kernel, 1, sizeof(int), &(int){1}));
    WHY(try_launch(kernel, 0, SIZES(8), NULL), "work_dim is 0");
    WHY(try_launch(kernel, 4, (size_t[]){1, 1, 1, 1}, NULL), "work_dim is 4, and device#1's limit is 3");
    WHY(try_launch(kernel, 2, SIZES(100, 30), SIZES(8, 4)),
        "{8, 4} does not divide global_work_size {100, 30}; the next that it divides is {104, 32}");
    size_t most = limit(CL_DEVICE_MAX_WORK_GROUP_SIZE);
    WHY(try_launch(kernel, 2, SIZES(most / 2, 4), SIZES(most / 2, 4)),
        "makes %zu work-items a group, and device#1's limit is %zu", 2 * most, most);
    size_t side = limit(CL_DEVICE_MAX_WORK_ITEM_SIZES);
    WHY(try_launch(kernel, 1, SIZES(2 * side), SIZES(2 * side)), " %zu", 2 * side);

    kernel = build_kernel("fixed",
                          "kernel __attribute__((reqd_work_group_size(4, 2, 1))) void fixed() {}");
    WHY(try_launch(kernel, 1, SIZES(8), SIZES(4)),
        "local_work_size is {4}, and kernel#2<fixed> has reqd_work_group_size {4, 2, 1}");
}

static void arguments(void) {
    cl_kernel kernel = build_kernel(
        "blend", "typedef struct { int a, b, c; } trio;\n"
                 "kernel void blend(global float *out, float gain, local int *tile, sampler_t how,\n"
                 "                  write_only image2d_t picture, trio three) {}");
    cl_mem buffer = buffer_with(0), image = image_with(CL_MEM_READ_ONLY, CL_FLOAT);
    WHY(clSetKernelArg(kernel, 6, 4, host), "arg_index is 6, and kernel#1<blend> has 6 arguments");
    WHY(clSetKernelArg(kernel, 0, 512, host), "out`) takes a handle of 8 bytes, and arg_size is 512");
    WHY(clSetKernelArg(kernel, 1, sizeof(double), host), "(`float gain`) takes 4 bytes, and arg_size is 8");
    WHY(clSetKernelArg(kernel, 1, sizeof(float), NULL), "takes a value, and arg_value is null");
    WHY(clSetKernelArg(kernel, 2, 64, host), "tile`) is local memory, so arg_value must be null");
    WHY(clSetKernelArg(kernel, 2, 0, NULL), "its size, is 0");
    WHY(clSetKernelArg(kernel, 3, 4, host), "(`sampler_t how`) takes a handle of 8 bytes");
    WHY(clSetKernelArg(kernel, 4, sizeof image, &image), "is given mem#2, which has CL_MEM_READ_ONLY");
    WHY(clSetKernelArg(kernel, 4, sizeof buffer, &buffer), "is given mem#1, which is a buffer");
    WHY(clSetKernelArg(kernel, 5, 8, host), "trio three`) does not have the 8 bytes of arg_size");
}

static cl_int try_part(cl_mem whole, cl_mem_flags flags, size_t origin, size_t size) {
    return MAKE(clCreateSubBuffer, whole, flags, CL_BUFFER_CREATE_TYPE_REGION,
                &(cl_buffer_region){origin, size});
}

static void buffers(void) {
    WHY(MAKE(clCreateBuffer, context, 0, 0, NULL), "size is 0");
    WHY(MAKE(clCreateBuffer, context, 0, (size_t)-4096, NULL), "device#1's limit for one allocation is");
    WHY(MAKE(clCreateBuffer, context, 0, 64, host), "host_ptr is given, though flags has neither");
    WHY(MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, 64, NULL),
        "host_ptr is null, though flags has CL_MEM_COPY_HOST_PTR");
    WHY(MAKE(clCreateBuffer, context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 64, NULL),
        "CL_MEM_WRITE_ONLY|CL_MEM_READ_ONLY, which exclude each other");

    cl_mem whole = buffer_with(CL_MEM_READ_ONLY);
    size_t alignment = limit(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
    WHY(try_part(whole, 0, 36, 8),
        "the origin, 36, is not a multiple of device#1's alignment, %zu bytes; the next is %zu",
        alignment, alignment);
    WHY(try_part(whole, 0, 0, 513), "origin 0 and size 513 reach past the end of mem#1, which has 512");
    WHY(try_part(whole, 0, 0, 0), "the region's size is 0");
    WHY(try_part(whole, CL_MEM_READ_WRITE, 0, 8), "and mem#1 was made with CL_MEM_READ_ONLY");
    cl_mem part = CREATE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                         &(cl_buffer_region){0, 64});
    WHY(try_part(part, 0, 0, 8), "is itself a sub-buffer; make the new one of mem#1");
}

static void images(void) {
    size_t widest = limit(CL_DEVICE_IMAGE2D_MAX_WIDTH);
    WHY(try_image(CL_RGBA, CL_FLOAT, flat(widest + 1, 1, 0), NULL),
        "image_width is %zu, and device#1's limit is %zu", widest + 1, widest);
    WHY(try_image(CL_RGBA, CL_FLOAT, flat(16, 0, 0), NULL), "image_height is 0");
    WHY(try_image(CL_RGB, CL_UNORM_INT8, flat(16, 8, 0), NULL), "CL_RGBA");
    WHY(try_image(CL_RA, CL_FLOAT, flat(16, 8, 0), NULL), "CL_FLOAT} with these flags; the nearest");
    WHY(try_image(CL_RGBA, CL_FLOAT, flat(16, 8, 64), host),
        "image_row_pitch is 64, and a row takes 256 bytes");
    WHY(try_image(CL_RGBA, CL_FLOAT, flat(16, 8, 260), host), "not a multiple of a pixel's 16 bytes");
    WHY(try_image(CL_RGBA, CL_FLOAT, flat(16, 8, 256), NULL), "must be 0 without a host_ptr");
    WHY(MAKE(clCreateSampler, context, CL_TRUE, CL_FILTER_LINEAR, CL_FILTER_LINEAR),
        "CL_FILTER_LINEAR is no addressing mode");
}

static void transfers(void) {
    cl_mem buffer = buffer_with(0), hidden = buffer_with(CL_MEM_HOST_NO_ACCESS);
    cl_mem image = image_with(0, CL_FLOAT), bytes = image_with(0, CL_UNORM_INT8);
    WHY(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 500, 16, host, NO_EVENTS),
        "offset 500 and size 16 reach past the end of mem#1, which has 512 bytes");
    WHY(clEnqueueReadBuffer(queue, hidden, CL_TRUE, 0, 16, host, NO_EVENTS),
        "the host may not read mem#2, which has CL_MEM_HOST_NO_ACCESS");
    WHY(clEnqueueReadBuffer(queue, image, CL_TRUE, 0, 16, host, NO_EVENTS), "mem#3, which is an image");
    WHY(clEnqueueCopyBuffer(queue, buffer, buffer, 0, 8, 16, NO_EVENTS),
        "the source, bytes 0 to 15 of mem#1, overlaps the target, bytes 8 to 23 of mem#1");
    WHY(clEnqueueFillBuffer(queue, buffer, host, 8, 4, 16, NO_EVENTS),
        "offset, 4, is not a multiple of pattern_size, 8");
    WHY(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, SIZES(0), SIZES(0), SIZES(32, 2, 1), 8, 0, 0,
                                0, host, NO_EVENTS),
        "buffer_row_pitch is 8, and a row takes 32 bytes");
    WHY(clEnqueueReadImage(queue, image, CL_TRUE, SIZES(0), SIZES(16, 8, 0), 0, 0, host, NO_EVENTS),
        "region {16, 8, 0} has a 0");
    WHY(clEnqueueWriteImage(queue, image, CL_TRUE, SIZES(0), SIZES(8, 16, 1), 0, 0, host, NO_EVENTS),
        "are no box inside mem#3, which is 16 × 8");
    WHY(clEnqueueCopyImage(queue, image, bytes, SIZES(0), SIZES(0), SIZES(4, 4, 1), NO_EVENTS),
        "mem#3 is {CL_RGBA, CL_FLOAT}, and mem#4 is {CL_RGBA, CL_UNORM_INT8}");
    WHY(MAKE(clEnqueueMapImage, queue, image, CL_TRUE, CL_MAP_READ, SIZES(0), SIZES(4, 4, 1), NULL,
             NULL, NO_EVENTS),
        "image_row_pitch is null");
    WHY(clEnqueueUnmapMemObject(queue, buffer, host, NO_EVENTS), "mem#1 is not mapped");
    char *mapped = CREATE(clEnqueueMapBuffer, queue, buffer, CL_TRUE, CL_MAP_READ, 0, 64, NO_EVENTS);
    WHY(clEnqueueUnmapMemObject(queue, buffer, mapped + 4, NO_EVENTS), "is mapped at %p", mapped);
    CHECK(clEnqueueUnmapMemObject(queue, buffer, mapped, NO_EVENTS));
    CHECK(clFinish(queue));
}

static void programs(void) {
    const char *source = "kernel void scale(void) {} kernel void add_one(void) {}";
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    WHY(MAKE(clCreateKernel, program, "scale"), "program#1 has not been built");
    WHY(clBuildProgram(program, 0, NULL, "-D A=1 -cl-fast-math", NULL, NULL), "-cl-fast-math");
    program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    WHY(MAKE(clCreateKernel, program, "addOne"), "has no kernel \"addOne\"; it has add_one, scale");
    CREATE(clCreateKernel, program, "scale");
    WHY(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), "while its kernel#1<scale> is alive");
    WHY(clGetProgramInfo(program, CL_PROGRAM_SOURCE, 8, host, NULL),
        "param_value_size is 8, and CL_PROGRAM_SOURCE takes %zu bytes", strlen(source) + 1);
}

static void others(void) {
    WHY(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CUSTOM, 0, NULL, &(cl_uint){0}),
        "has no device of CL_DEVICE_TYPE_CUSTOM; it has CL_DEVICE_TYPE_");
    const cl_queue_properties sized[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_ON_DEVICE_DEFAULT, 0};
    WHY(MAKE(clCreateCommandQueueWithProperties, context, device, sized), "needs CL_QUEUE_ON_DEVICE");
    WHY(MAKE(clCreateContext, NULL, 1, &device, NULL, host), "user_data is given without");
    WHY(!clSVMAlloc(context, CL_MEM_READ_WRITE, (size_t)-4096, 0), "returned null: size is");
    cl_event done;
    CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &done));
    CHECK(clFinish(queue));
    WHY(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, 8, host, NULL),
        "event#1 is of queue#1, which was made without CL_QUEUE_PROFILING_ENABLE");
    WHY(clSetUserEventStatus(done, CL_COMPLETE), "event#1 is a command's event");
    WHY(clEnqueueMarker(queue, NULL), "event is null");
    WHY(clEnqueueMarkerWithWaitList(queue, 0, &done, NULL), "though num_events_in_wait_list is 0");
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "launches arguments buffers images transfers programs others");
    set_up();
    if (mode_is("launches"))
        launches();
    if (mode_is("arguments"))
        arguments();
    if (mode_is("buffers"))
        buffers();
    if (mode_is("images"))
        images();
    if (mode_is("transfers"))
        transfers();
    if (mode_is("programs"))
        programs();
    if (mode_is("others"))
        others();
    tear_down();
}
