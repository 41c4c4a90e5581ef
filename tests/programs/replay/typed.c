// case: runs | options=--capture

/* Reads results of several types, by several ways. Tests define BIAS from outside, which changes
 * elements 2 and 3 of each. With an argument, the input is another.
 * Each read has its own size, by which a test knows it. */
#include "../image.h"

static const char source[] =
    "#ifndef BIAS\n"
    "#define BIAS 0\n"
    "#endif\n"
    "#define CHANGE(i) ((i) == 2 || (i) == 3 ? BIAS : 0)\n"
    "typedef REAL real;\n"
    "typedef struct { float weight; int id; } item;\n"
    "kernel void reals(global const float *in, global real *out) {\n"
    "    int i = get_global_id(0);\n"
    "    out[i] = in[i] + CHANGE(i);\n"
    "}\n"
    "kernel void shorts(global short2 *out) {\n"
    "    int i = 2 * get_global_id(0);\n"
    "    out[i / 2] = (short2)(-i - CHANGE(i), -i - 1 - CHANGE(i + 1));\n"
    "}\n"
    "kernel void halves(global uchar *out) {\n"
    "    int i = get_global_id(0);\n"
    "    vstore_half(CHANGE(i) ? (i == 2 ? NAN : INFINITY) : i, 0, (global half *)(out + 2 * i));\n"
    "}\n"
    "kernel void items(global item *out) {\n"
    "    int i = get_global_id(0);\n"
    "    out[i] = (item){i, CHANGE(i)};\n"
    "}\n"
    "kernel void move(global const int *in, global int *out) {\n"
    "    out[get_global_id(0)] = in[get_global_id(0)];\n"
    "}\n"
    "kernel void paint(write_only image2d_t out) {\n"
    "    int i = get_global_id(0);\n"
    "    write_imagef(out, (int2)(i % 16, i / 16), (float4)(0, CHANGE(i), 0, 1));\n"
    "}\n";

static cl_program program;

static cl_mem new_output(void) {
    static char zeros[16 * N];
    return CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros);
}

static cl_mem run(const char *name, cl_mem in, cl_mem out) {
    cl_kernel kernel = CREATE(clCreateKernel, program, name);
    if (in)
        set_mem_arg(kernel, 0, in);
    set_mem_arg(kernel, in ? 1 : 0, out);
    launch(queue, kernel, NULL);
    return out;
}

static void read_back(cl_mem buffer, size_t offset, size_t size) {
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, offset, size, malloc(size), 0, NULL, NULL));
}

static cl_program as_binary(cl_program built) {
    size_t size;
    CHECK(clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    CHECK(clGetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_program loaded =
        CREATE(clCreateProgramWithBinary, context, 1, &device, &size, &binary, NULL);
    CHECK(clBuildProgram(loaded, 1, &device, "-cl-kernel-arg-info", NULL, NULL));
    return loaded;
}

int main(int argc, char **argv) {
    (void)argv;
    const char *text = source;
    set_up();
    program = CREATE(clCreateProgramWithSource, context, 1, &text, NULL);
    CHECK(clBuildProgram(program, 1, &device, "-D REAL=double", NULL, NULL));
    float input[N];
    for (int i = 0; i < N; i++)
        input[i] = i == 5 && argc > 1 ? 5.5f : i;
    cl_mem in = CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof input, input);

    cl_mem whole = new_output(), copy = new_output();
    cl_mem part = CREATE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                         &(cl_buffer_region){1024, 8 * N});
    run("reals", in, part);
    read_back(whole, 1024 + 8, 80);
    CHECK(clEnqueueCopyBuffer(queue, whole, copy, 1024, 800, 88, 0, NULL, NULL));
    read_back(copy, 800, 88);
    /* Part of an element, and more than the kernel was given. */
    read_back(part, 1, 48);
    read_back(whole, 0, 2000);
    read_back(run("move", part, new_output()), 0, 56);
    read_back(run("shorts", NULL, new_output()), 0, 24);
    /* A second kernel leaves most of the doubles alone, or none. */
    read_back(run("shorts", NULL, run("reals", in, new_output())), 0, 32);
    cl_mem reused = CREATE(clCreateBuffer, context, 0, 8 * N, NULL);
    read_back(run("reals", in, run("shorts", NULL, reused)), 0, 96);
    read_back(run("halves", NULL, new_output()), 0, 26);
    read_back(run("items", NULL, new_output()), 0, 64);

    double *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 16 * N, 0), results[13];
    cl_kernel reals = CREATE(clCreateKernel, program, "reals");
    set_mem_arg(reals, 0, in);
    CHECK(clSetKernelArgSVMPointer(reals, 1, shared + N));
    launch(queue, reals, NULL);
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, results, shared + N, sizeof results, 0, NULL, NULL));

    cl_mem image = run("paint", NULL, new_image(0, rgba8, 16, 16, NULL));
    CHECK(clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, (size_t[]){16, 16, 1}, 0, 0,
                             malloc(4 * N), 0, NULL, NULL));

    /* With only a binary, the driver tells the types. */
    program = as_binary(program);
    read_back(run("shorts", NULL, new_output()), 0, 28);
    tear_down();
}
