// case: read | args=read | options=--capture
// case: unread | args=unread | options=--capture
// case: svm | args=svm | options=--capture
// case: passed-through | args=passed-through | options=--capture

/* Kernels whose results are addresses, as in a test of alignment. Tests define the macros from
 * outside, to make a kernel go wrong. */
#include "../common.h"

#include <stdint.h>

static const char source[] =
    "#ifndef WRONG_NUMBER\n"
    "#define WRONG_NUMBER 0\n"
    "#endif\n"
    "#ifndef WRONG_ITEM\n"
    "#define WRONG_ITEM 0\n"
    "#endif\n"
    "#ifndef MASK\n"
    "#define MASK ~0ul\n"
    "#endif\n"
    "kernel void locate(global ulong *out, global int *data) {\n"
    "    out[0] = (ulong)&data[WRONG_ITEM] & MASK;\n"
    "    out[1] = 7 + WRONG_NUMBER;\n"
    "}\n"
    "kernel void pass(global ulong *out, global ulong *data) { out[0] = data[WRONG_ITEM]; }\n";

static cl_mem buffer_of(cl_ulong words[2]) {
    return CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, 2 * sizeof *words, words);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "read unread svm passed-through many-reads");
    set_up();
    cl_ulong words[2] = {0, 0}, own_addresses[2] = {(uintptr_t)&words[0], (uintptr_t)&words[1]};
    cl_mem out = buffer_of(words);
    cl_kernel kernel = build_kernel(mode_is("passed-through") ? "pass" : "locate", source);
    set_mem_arg(kernel, 0, out);
    if (mode_is("svm"))
        CHECK(clSetKernelArgSVMPointer(kernel, 1, clSVMAlloc(context, 0, BYTES, 0)));
    else
        set_mem_arg(kernel, 1, buffer_of(own_addresses));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    /* Of the address alone, and as many as a replay lists differences. */
    for (int read = 0; mode_is("many-reads") && read < 10000; read++)
        CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof *words, words, 0, NULL, NULL));
    if (!mode_is("unread")) {
        CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof words, words, 0, NULL, NULL));
        REQUIRE(words[0] != 0 && words[0] % 4 == 0, "the address is not aligned");
    }
    tear_down();
}
