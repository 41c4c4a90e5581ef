// case: runs | options=--capture

/* Uses the functions of OpenCL 2.0 and 3.0 that 1.2 has a counterpart for. Its kernel reads one int
 * past the end of a buffer where STRAY is defined. */
#include "../image.h"

static void CL_CALLBACK on_context(cl_context gone, void *nothing) {
    (void)gone, (void)nothing;
}

int main(void) {
    find_device();
    context = CREATE(clCreateContext, NULL, 1, &device, NULL, NULL);
    CHECK(clSetContextDestructorCallback(context, on_context, NULL));
    cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    queue = CREATE(clCreateCommandQueueWithProperties, context, device, profiling);
    cl_sampler_properties plain[] = {CL_SAMPLER_NORMALIZED_COORDS, CL_FALSE, 0};
    cl_sampler sampler = CREATE(clCreateSamplerWithProperties, context, plain);

    cl_int values[N];
    set_all(values, 8);
    cl_image_format format = {CL_RGBA, CL_SIGNED_INT32};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 8};
    cl_mem image = CREATE(clCreateImageWithProperties, context, NULL, CL_MEM_COPY_HOST_PTR, &format,
                          &shape, values);
    cl_mem buffer = CREATE(clCreateBufferWithProperties, context, NULL, 0, BYTES, NULL);
    cl_kernel kernel = build_kernel(
        "sample", "kernel void sample(read_only image2d_t in, sampler_t how, global int *out) {\n"
                  "    out[get_global_id(0)] = read_imagei(in, how, (float2)(3, 3)).x;\n"
                  "#ifdef STRAY\n"
                  "    if (get_global_id(0) == 0) ((volatile global int *)out)[get_global_size(0)];\n"
                  "#endif\n"
                  "}\n");
    set_mem_arg(kernel, 0, image);
    CHECK(clSetKernelArg(kernel, 1, sizeof sampler, &sampler));
    set_mem_arg(kernel, 2, buffer);
    launch(queue, kernel, NULL);
    require_buffer(buffer, 8);
    tear_down();
}
