// case: pattern | args=pattern | options=--capture
// case: end | args=end | options=--capture
// case: freed | args=freed | options=--capture
// case: disguised | args=disguised | options=--capture

/* Pointers to SVM inside data. A replay's allocations lie elsewhere, so it must translate them. It
 * cannot find the one in `disguised`. */
#include "../common.h"

#include <stdint.h>

static void *shared;

static void run_and_require(const char *source, const void *argument, size_t size, cl_int expected) {
    cl_int values[N];
    cl_kernel kernel = build_kernel("run", source);
    CHECK(size ? clSetKernelArg(kernel, 0, size, argument)
               : clSetKernelArgSVMPointer(kernel, 0, argument));
    CHECK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof shared, &shared));
    launch(queue, kernel, NULL);
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, values, shared, BYTES, 0, NULL, NULL));
    require_all(values, expected);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "pattern end freed disguised");
    set_up();
    shared = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    cl_ulong start = (uintptr_t)shared, end = start + BYTES, inverted = ~start;
    if (mode_is("pattern")) {
        void *table = clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0);
        CHECK(clEnqueueSVMMemFill(queue, table, &start, sizeof start, 64, 0, NULL, NULL));
        run_and_require("kernel void run(global ulong *table) {\n"
                        "    ((global int *)table[3])[get_global_id(0)] = 5;\n"
                        "}",
                        table, 0, 5);
    } else if (mode_is("end")) {
        run_and_require("kernel void run(ulong end) {\n"
                        "#ifdef TRAP\n"
                        "    __builtin_trap();\n"
                        "#endif\n"
                        "    ((global int *)end - 1)[-(long)get_global_id(0)] = 6;\n"
                        "}",
                        &end, sizeof end, 6);
    } else if (mode_is("disguised")) {
        run_and_require("kernel void run(ulong inverted) {\n"
                        "    ((global int *)~inverted)[get_global_id(0)] = 7;\n"
                        "}",
                        &inverted, sizeof inverted, 7);
    } else {
        cl_ulong back;
        cl_mem holder = CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof start, &start);
        clSVMFree(context, shared);
        CHECK(clEnqueueReadBuffer(queue, holder, CL_TRUE, 0, sizeof back, &back, 0, NULL, NULL));
        REQUIRE(back == start, "the pointer has changed");
    }
    tear_down();
}
