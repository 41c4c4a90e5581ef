// case: exec-info | args=exec-info | finds=error:freed-in-flight
//   | says=svm#1 is freed while clEnqueueNDRangeKernel may still use it
// case: clone | args=clone | finds=error:freed-in-flight
// case: under-buffer | args=under-buffer | finds=error:freed-in-flight
// case: host-pointer | quirk= | args=host-pointer | finds=error:freed-in-flight
// case: callback | args=callback | finds=error:freed-in-flight
// case: list-replaced | args=list-replaced | absent=freed-in-flight

/* SVM memory is freed while a command that does not name it can reach it. */
#include "../common.h"

static void list(cl_kernel kernel, void *memory) {
    CHECK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof memory, &memory));
}

static void CL_CALLBACK free_all(cl_command_queue on, cl_uint count, void **pointers, void *data) {
    (void)on, (void)data;
    for (cl_uint i = 0; i < count; i++)
        clSVMFree(context, pointers[i]);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "exec-info clone under-buffer host-pointer callback list-replaced");
    set_up();
    void *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    void *spare = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    REQUIRE(memory && spare, "the device has no SVM");
    cl_mem buffer = mode_is("under-buffer")
                        ? CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, memory)
                        : new_buffer(0);
    cl_kernel kernel = build_kernel("idle", "kernel void idle(global int *data) {}");
    set_mem_arg(kernel, 0, buffer);
    if (!mode_is("under-buffer"))
        list(kernel, memory);
    if (mode_is("list-replaced"))
        list(kernel, spare);
    if (mode_is("clone"))
        kernel = CREATE(clCloneKernel, kernel);

    if (mode_is("host-pointer"))
        CHECK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, BYTES, memory, 0, NULL, NULL));
    else
        launch(queue, kernel, NULL);
    cl_command_queue other = new_queue(0);
    if (mode_is("callback"))
        CHECK(clEnqueueSVMFree(other, 1, &memory, free_all, NULL, 0, NULL, NULL));
    else
        clSVMFree(context, memory);
    CHECK(clFinish(other));
    CHECK(clFinish(queue));
}
