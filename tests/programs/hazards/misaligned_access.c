// case: casts | args=casts | options=--sanitize | plain=any | traced=0
//   | finds=error:misaligned-access
//   | says=of `in` (mem#1, 1,024 bytes) at an address that is no multiple of 16
//   | says=writes 4 bytes of `ones` | says=no multiple of 8
//   | says=program#1:8   sum += (*(global | says=program#1:9   sum += ((constant
//   | says=program#1:10   sum += ((local | says=program#1:11   if (i == 0) *(global
//   | says=program#1:12   atomic_inc((global
// case: legal | args=legal | options=--sanitize | absent=misaligned-access
//   | says=checked 1 of 1 kernel launch

/* A kernel casts pointers to types that need more alignment than they have. */
#include "../kernel_faults.h"

static const char CASTS[] =
    "typedef struct __attribute__((packed)) { char tag; int value; } Packed;\n"
    "kernel void casts(global int *in, constant int *weights, global int *ones, global int *counts,\n"
    "                  global int *out, int bad) {\n"
    "  int i = get_global_id(0), sum = 0;\n"
    "  local int tile[64] __attribute__((aligned(8)));\n"
    "  tile[get_local_id(0)] = 1;\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  sum += (*(global int4 *)(in + bad)).x; // bad\n"
    "  sum += ((constant int2 *)(weights + bad))[1].y; // bad\n"
    "  sum += ((local int2 *)(tile + bad))->x; // bad\n"
    "  if (i == 0) *(global int *)((global char *)ones + bad) = 1; // bad\n"
    "  atomic_inc((global int *)((global char *)counts + 2 * bad)); // bad\n"
    "  sum += vload4(0, in + 1).x;\n"
    "  sum += ((global Packed *)in)->value >> 24;\n"
    "  out[i] = sum;\n"
    "}\n";

int main(int argc, char **argv) {
    read_mode(argc, argv, "casts legal");
    set_up();
    cl_kernel kernel = build_kernel("casts", CASTS);
    cl_mem buffers[5];
    for (int i = 0; i < 5; i++)
        set_mem_arg(kernel, i, buffers[i] = new_buffer(i < 2));
    launch_groups(kernel);
    /* Under the checks an operator's access happens all the same, and a built-in's does not. */
    EXPECT(is_bad() ? 1 << 8 : 1, element_of(buffers[2], 0));
    EXPECT(is_bad() ? 0 : N, element_of(buffers[3], 0));
    require_buffer(buffers[4], 5);
    tear_down();
}
