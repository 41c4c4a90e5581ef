// case: nan | args=nan | options=--sanitize=nan | finds=warning:nan-origin
//   | says=kernel divide stores a NaN in `out` (mem#2, 1,024 bytes), before it has read any
//   | says=index 7; in work-item 7 | says=program#1:3   out[i] = in[i] / in[i];
// case: infinity | args=infinity | options=--sanitize=nan | finds=warning:nan-origin
//   | says=stores an infinity in `squares` | says=program#1:4   vstore2(
// case: handed-on | args=handed-on | options=--sanitize=nan | absent=nan-origin
//   | says=checked 1 of 1 kernel launch for nan
// case: not-asked-for | args=nan | options=--sanitize | absent=nan-origin
//   | says=checked 1 of 1 kernel launch
// case: legal | args=legal | options=--sanitize=nan | absent=nan-origin
//   | says=checked 1 of 1 kernel launch for nan

/* One element of a kernel's input is 0, too large to square, or a NaN already. */
#include "../kernel_faults.h"
#include <math.h>

static const char DIVIDE[] =
    "kernel void divide(global float *in, global float *out, global float *squares) {\n"
    "  int i = get_global_id(0);\n"
    "  out[i] = in[i] / in[i]; // bad\n"
    "  vstore2((float2)(1, in[i] * in[i]), i, squares); // bad\n"
    "}\n";

int main(int argc, char **argv) {
    read_mode(argc, argv, "nan infinity handed-on legal");
    set_up();
    cl_kernel kernel = build_kernel("divide", DIVIDE);
    cl_float values[N];
    for (int i = 0; i < N; i++)
        values[i] = 2;
    values[7] = mode_is("nan") ? 0 : mode_is("infinity") ? 0x1p100f : mode_is("legal") ? 2 : NAN;
    set_mem_arg(kernel, 0, CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, BYTES, values));
    cl_mem out = new_blank_buffer();
    set_mem_arg(kernel, 1, out);
    set_mem_arg(kernel, 2, CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, 2 * BYTES, NULL));
    launch(queue, kernel, NULL);
    CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    bool has_nan = mode_is("nan") || mode_is("handed-on");
    for (int i = 0; i < N; i++)
        REQUIRE(has_nan && i == 7 ? isnan(values[i]) : values[i] == 1, "element %d is wrong", i);
    tear_down();
}
