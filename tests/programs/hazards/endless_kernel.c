// case: no-events | args=alone | options=--stall 0.5 --on-stall kill | plain=hang
//   | finds=warning:stalled-command
//   | says=on kernel#1<spin>, which may be running; it never finished
// case: among-others | args=among-others | options=--stall 0.5 --on-stall kill | plain=hang
//   | finds=warning:stalled-command | says=on one of kernel#2<increment>, kernel#1<spin>, which may

/* A kernel never ends, and the program holds no event that would show which command is running. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "alone among-others");
    set_up();
    cl_kernel spin = build_kernel("spin", "kernel void spin(volatile global int *stop) {"
                                          "    while (stop[0] == 0) {}"
                                          "}");
    cl_kernel increment = mode_is("among-others") ? build_increment() : NULL;
    cl_mem stop = new_buffer(1), other = new_buffer(0);
    CHECK(clEnqueueFillBuffer(queue, stop, &(cl_int){0}, sizeof(cl_int), 0, BYTES, 0, NULL, NULL));
    if (increment) {
        set_mem_arg(increment, 0, other);
        launch(queue, increment, NULL);
    }
    set_mem_arg(spin, 0, stop);
    CHECK(clEnqueueNDRangeKernel(queue, spin, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    CHECK(clFinish(queue));
}
