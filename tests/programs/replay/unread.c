// case: buffer | args=buffer | options=--capture
// case: image | args=image | options=--capture
// case: partly | args=partly | options=--capture
// case: from-unset | args=from-unset | options=--capture
// case: only-unset | args=only-unset | options=--capture
// case: copies-unset | args=copies-unset | options=--capture
// case: mask | args=mask | options=--capture
// case: spare | args=spare | options=--capture
// case: idle | args=idle | options=--capture
// case: two-queues | args=two-queues | options=--capture
// case: large | args=large | options=--capture
// case: vendor | quirk= | args=vendor | options=--capture

/* Kernels whose results the program never reads, as in a benchmark. Tests define BIAS from outside,
 * which the kernels add. */
#include "../image.h"

static const char source[] =
    "#ifndef BIAS\n"
    "#define BIAS 0\n"
    "#endif\n"
    "kernel void number(global float *out) { out[get_global_id(0)] = get_global_id(0) + BIAS; }\n"
    "kernel void scale(global uint *data) { data[get_global_id(0)] *= 3; }\n"
    "kernel void derive(global uint *d) { d[get_global_id(0)] = d[256] * 7; }\n"
    "kernel void copy(global int *a, global int *b) { b[get_global_id(0)] = a[get_global_id(0)]; }\n"
    "kernel void first(global float *out, global int *spare) {\n"
    "    out[get_global_id(0)] = 1 + BIAS;\n"
    "}\n"
    "kernel void mask(global uint *d) { d[get_global_id(0)] &= ~0xffu; }\n"
    "kernel void idle(global int *spare) {}\n"
    "kernel void paint(write_only image2d_t out) {\n"
    "    write_imagef(out, (int2)(get_global_id(0), 0), (float4)(BIAS));\n"
    "}\n";

static void run(const char *name, cl_mem mem, cl_event *event) {
    cl_kernel kernel = build_kernel(name, source);
    set_mem_arg(kernel, 0, mem);
    launch(queue, kernel, event);
}

static cl_mem new_unset_buffer(size_t size) {
    return CREATE(clCreateBuffer, context, 0, size, NULL);
}

static void derive_twice(cl_mem buffer) {
    run("derive", buffer, NULL);
    run("derive", buffer, NULL);
}

static void copy_unset(void) {
    cl_kernel kernel = build_kernel("copy", source);
    set_mem_arg(kernel, 0, CREATE(clCreateBuffer, context, CL_MEM_READ_ONLY, BYTES, NULL));
    set_mem_arg(kernel, 1, new_unset_buffer(BYTES));
    launch(queue, kernel, NULL);
}

/* The kernel is given a second buffer, and leaves it alone. Only that one is read. */
static void read_spare(void) {
    cl_int values[N];
    cl_mem spare = new_unset_buffer(BYTES);
    cl_kernel kernel = build_kernel("first", source);
    set_mem_arg(kernel, 0, new_buffer(0));
    set_mem_arg(kernel, 1, spare);
    launch(queue, kernel, NULL);
    launch(queue, kernel, NULL);
    CHECK(clEnqueueReadBuffer(queue, spare, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
}

/* Only one byte of each integer is set. */
static void read_masked(void) {
    cl_uint values[N];
    cl_mem buffer = new_unset_buffer(BYTES);
    run("mask", buffer, NULL);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
}

/* The fill may come before or after a read that follows the kernel on its own queue. */
static void two_queues(void) {
    cl_command_queue other = new_queue(0);
    cl_mem buffer = new_buffer(0);
    cl_event launched;
    run("number", buffer, &launched);
    CHECK(clEnqueueFillBuffer(other, buffer, &(cl_int){1}, 4, 0, BYTES, 1, &launched, NULL));
    CHECK(clFlush(queue));
    CHECK(clFinish(other));
}

static void call_unknown_function(void) {
    int (*add)(int, int) = clGetExtensionFunctionAddressForPlatform(platform, "clAddQUIRK");
    REQUIRE(add && add(40, 2) == 42, "the driver cannot add");
}

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "buffer image partly from-unset only-unset copies-unset mask spare idle "
              "two-queues large vendor");
    set_up();
    if (mode_is("vendor"))
        call_unknown_function();
    if (mode_is("image"))
        run("paint", new_image(0, rgba8, N, 1, NULL), NULL);
    else if (mode_is("partly"))
        run("number", new_unset_buffer(2 * BYTES), NULL);
    else if (mode_is("only-unset"))
        derive_twice(new_unset_buffer(2 * BYTES));
    else if (mode_is("copies-unset"))
        copy_unset();
    else if (mode_is("mask"))
        read_masked();
    else if (mode_is("spare"))
        read_spare();
    else if (mode_is("idle"))
        run("idle", new_unset_buffer(BYTES), NULL);
    else if (mode_is("two-queues"))
        two_queues();
    else if (mode_is("large"))
        run("number", new_unset_buffer(3 << 20), NULL);
    else
        run("number", new_buffer(0), NULL);
    if (mode_is("from-unset"))
        run("scale", new_unset_buffer(BYTES), NULL);
    tear_down();
}
