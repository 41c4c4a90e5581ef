// case: runs | args=0 | options=--capture

/* Three kernels in a row, with unrelated work around them. Tests define macros from outside: the
 * second kernel adds BIAS, and the third does nothing with IDLE, never ends with ENDLESS and crashes
 * with WILD. The first argument is the rounds of unrelated work; with a second, an image is also
 * created from host memory and read back. */
#include "../image.h"

static const char source[] =
    "#ifndef BIAS\n"
    "#define BIAS 0\n"
    "#endif\n"
    "kernel void fill(global float *out) { out[get_global_id(0)] = get_global_id(0); }\n"
    "kernel void shade(global float *in, global float *out) {\n"
    "    size_t i = get_global_id(0);\n"
    "    out[i] = in[i] + (i >= 100 ? BIAS : 0);\n"
    "}\n"
    "kernel void twice(global float *in, global float *out) {\n"
    "#ifdef ENDLESS\n"
    "    while (*(volatile global float *)in >= 0) {}\n"
    "#endif\n"
    "#ifdef WILD\n"
    "    *(volatile global float *)8 = 0;\n"
    "#endif\n"
    "#ifndef IDLE\n"
    "    out[get_global_id(0)] = 2 * in[get_global_id(0)];\n"
    "#endif\n"
    "}\n";

/* Five calls a round. */
static void busy_work(cl_kernel fill, int rounds) {
    for (int round = 0; round < rounds; round++) {
        cl_int values[N];
        cl_mem buffer = new_buffer(round);
        set_mem_arg(fill, 0, buffer);
        launch(queue, fill, NULL);
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
        CHECK(clReleaseMemObject(buffer));
    }
}

int main(int argc, char **argv) {
    int rounds = argc > 1 ? atoi(argv[1]) : 0;
    const char *text = source, *names[] = {"fill", "shade", "twice"};
    set_up();
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &text, NULL);
    CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    cl_kernel fill = CREATE(clCreateKernel, program, "fill");
    size_t region[3] = {960, 540, 1}, size = 960 * 540 * 4;

    busy_work(fill, rounds / 3);
    cl_mem image = argc > 2 ? new_image(CL_MEM_COPY_HOST_PTR, rgba8, 960, 540, new_noise(size)) : 0;
    cl_mem last = NULL;
    for (int stage = 0; stage < 3; stage++) {
        cl_kernel kernel = CREATE(clCreateKernel, program, names[stage]);
        cl_mem out = CREATE(clCreateBuffer, context, 0, BYTES, NULL);
        if (last)
            set_mem_arg(kernel, 0, last);
        set_mem_arg(kernel, last ? 1 : 0, out);
        launch(queue, kernel, NULL);
        last = out;
    }
    busy_work(fill, rounds / 3);
    float results[N];
    CHECK(clEnqueueReadBuffer(queue, last, CL_TRUE, 0, BYTES, results, 0, NULL, NULL));
    if (image)
        CHECK(clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, region, 0, 0, allocate(size),
                                 0, NULL, NULL));
    busy_work(fill, rounds - rounds / 3 * 2);
    tear_down();
}
