// case: crashes | quirk=thread-crash | plain=crash | finds=error:crash-outside-call
//   | absent=crash-in-call | says=cause: the trace cannot tell
//   | says=SIGSEGV killed the process during clFinish, with 1 command in flight
//   | says=kernel#1<greet> on queue#1 was in flight
// case: sound-driver | quirk= | absent=crash-outside-call

/* The program waits for a kernel that prints. */
#include "../common.h"

int main(void) {
    set_up();
    const char *source = "kernel void greet(global int *data) {\n"
                         "    if (get_global_id(0) == 0)\n"
                         "        printf(\"hello from the device\\n\");\n"
                         "    data[get_global_id(0)] = 1;\n"
                         "}\n";
    cl_kernel kernel = build_kernel("greet", source);
    cl_mem buffer = new_buffer(0);
    set_mem_arg(kernel, 0, buffer);
    launch(queue, kernel, NULL);
    CHECK(clFinish(queue));
    require_buffer(buffer, 1);

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
