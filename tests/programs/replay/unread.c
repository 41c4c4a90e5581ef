// case: buffer | args=buffer | options=--capture
// case: image | args=image | options=--capture
// case: partly | args=partly | options=--capture
// case: from-unset | args=from-unset | options=--capture
// case: two-queues | args=two-queues | options=--capture
// case: large | args=large | options=--capture

/* Kernels whose results the program never reads, as in a benchmark. Tests define BIAS from outside,
 * which the kernels add. */
#include "../image.h"

#include <unistd.h>

static const char source[] =
    "#ifndef BIAS\n"
    "#define BIAS 0\n"
    "#endif\n"
    "kernel void number(global float *out) { out[get_global_id(0)] = get_global_id(0) + BIAS; }\n"
    "kernel void scale(global uint *data) { data[get_global_id(0)] *= 3; }\n"
    "kernel void paint(write_only image2d_t out) {\n"
    "    write_imagef(out, (int2)(get_global_id(0), 0), (float4)(BIAS));\n"
    "}\n";

static void run(const char *name, cl_mem mem, cl_event *event) {
    cl_kernel kernel = build_kernel(name, source);
    set_mem_arg(kernel, 0, mem);
    launch(queue, kernel, event);
}

/* It is likely to hold what no other process finds in a new buffer. */
static cl_mem new_unset_buffer(size_t size) {
    for (int round = 0; round < 32; round++) {
        cl_mem dirty = CREATE(clCreateBuffer, context, 0, size, NULL);
        CHECK(clEnqueueFillBuffer(queue, dirty, &(cl_int){getpid()}, 4, 0, size, 0, NULL, NULL));
        CHECK(clFinish(queue));
        CHECK(clReleaseMemObject(dirty));
    }
    return CREATE(clCreateBuffer, context, 0, size, NULL);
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

int main(int argc, char **argv) {
    read_mode(argc, argv, "buffer image partly from-unset two-queues large");
    set_up();
    if (mode_is("image"))
        run("paint", new_image(0, rgba8, N, 1, NULL), NULL);
    else if (mode_is("partly"))
        run("number", new_unset_buffer(2 * BYTES), NULL);
    else if (mode_is("two-queues"))
        two_queues();
    else if (mode_is("large"))
        run("number", CREATE(clCreateBuffer, context, 0, 3 << 20, NULL), NULL);
    else
        run("number", new_buffer(0), NULL);
    if (mode_is("from-unset"))
        run("scale", new_unset_buffer(BYTES), NULL);
    tear_down();
}
