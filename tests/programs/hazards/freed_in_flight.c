// case: freed | args=freed | plain=any | finds=error:freed-in-flight
//   | says=svm#1 is freed while clEnqueueSVMMemcpy may still use it
// case: legal | args=legal | absent=freed-in-flight
// case: legal-enqueued | args=legal-enqueued | absent=freed-in-flight
// case: other-queue | args=other-queue | plain=any | finds=error:freed-in-flight
//   | says=enqueue the free behind it
// case: defer-release | args=freed | plain=any | options=--fix defer-release | traced=0
//   | finds=note:freed-in-flight

/* SVM memory is freed while a pending copy has yet to read it. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "freed other-queue legal legal-enqueued");
    set_up();
    void *from = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    void *to = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    REQUIRE(from && to, "the device has no SVM");
    CHECK(clEnqueueSVMMemFill(queue, from, &(cl_int){1}, sizeof(cl_int), BYTES, 0, NULL, NULL));
    CHECK(clFinish(queue));

    cl_event gate = new_gate();
    CHECK(clEnqueueSVMMemcpy(queue, CL_FALSE, to, from, BYTES, 1, &gate, NULL));
    if (mode_is("freed"))
        clSVMFree(context, from);
    if (mode_is("legal-enqueued"))
        CHECK(clEnqueueSVMFree(queue, 1, &from, NULL, NULL, 0, NULL, NULL));
    cl_command_queue other = new_queue(0);
    if (mode_is("other-queue"))
        CHECK(clEnqueueSVMFree(other, 1, &from, NULL, NULL, 0, NULL, NULL));
    open_gate(gate);
    CHECK(clFinish(other));
    CHECK(clReleaseCommandQueue(other));
    CHECK(clFinish(queue));
    if (mode_is("legal"))
        clSVMFree(context, from);

    clSVMFree(context, to);
    tear_down();
}
