// case: frees | args=frees | absent=use-after-release,freed-in-flight
// case: pool | args=pool | absent=use-after-release,freed-in-flight
// case: defer-release | args=frees | options=--fix defer-release | absent=freed-in-flight

/* With a callback, clEnqueueSVMFree frees nothing. The callback frees the memory, or keeps it for
 * the next round. */
#include "../common.h"

static atomic_bool is_handed_back;

static void CL_CALLBACK take_back(cl_command_queue on, cl_uint count, void **pointers, void *data) {
    (void)on, (void)data;
    for (cl_uint i = 0; i < count && mode_is("frees"); i++)
        clSVMFree(context, pointers[i]);
    is_handed_back = true;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "frees pool");
    set_up();
    cl_kernel kernel = build_increment();
    void *memory = NULL;
    for (cl_int round = 0; round < 3; round++) {
        if (!memory || mode_is("frees"))
            memory = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
        REQUIRE(memory, "the device has no SVM");
        static cl_int result[N];
        cl_event gate = new_gate();
        CHECK(clEnqueueSVMMemFill(queue, memory, &round, sizeof round, BYTES, 1, &gate, NULL));
        CHECK(clSetKernelArgSVMPointer(kernel, 0, memory));
        launch(queue, kernel, NULL);
        CHECK(clEnqueueSVMMemcpy(queue, CL_FALSE, result, memory, BYTES, 0, NULL, NULL));
        is_handed_back = false;
        CHECK(clEnqueueSVMFree(queue, 1, &memory, take_back, result, 0, NULL, NULL));
        open_gate(gate);
        CHECK(clFinish(queue));
        await_flag(&is_handed_back);
        require_all(result, round + 1);
    }
    if (mode_is("pool"))
        clSVMFree(context, memory);
    CHECK(clReleaseKernel(kernel));
    tear_down();
}
