// case: return | args=return | options=--sanitize | plain=any | traced=0
//   | finds=error:barrier-divergence
//   | says=in kernel leaves, only some work-items of a group reach a barrier
//   | says=program#1:6   barrier( | says=program#1:4   if (i >= 192
// case: if | args=if | options=--sanitize | plain=any | traced=0 | finds=error:barrier-divergence
//   | says=program#1:9   wait_for_all(); | says=program#1:8   if (i < 192
// case: loop | args=loop | options=--sanitize | plain=any | traced=0
//   | finds=error:barrier-divergence | says=program#1:7   barrier( | says=program#1:5   for (
// case: else | args=else | options=--sanitize | plain=any | traced=0
//   | finds=error:barrier-divergence | says=in kernel forks | says=barrier(CLK_LOCAL_MEM_FENCE);
// case: continue | args=continue | options=--sanitize | plain=any | traced=0
//   | finds=error:barrier-divergence | says=program#1:5   barrier(
// case: helper | args=helper | options=--sanitize | plain=any | traced=0
//   | finds=error:barrier-divergence | says=program#1:3   barrier(
// case: legal | args=legal | options=--sanitize | absent=barrier-divergence
//   | says=checked 6 of 6 kernel launches

/* Only some work-items of a group reach a barrier. In the twins, whole groups go different ways. */
#include "../kernel_faults.h"

static const char LEAVES[] =
    "kernel void leaves(global int *out, int bad) {\n"
    "  int i = get_global_id(0), id = get_local_id(0);\n"
    "  local int tile[64];\n"
    "  if (i >= 192 + bad * 10) return; // leads there\n"
    "  tile[id] = 1;\n"
    "  barrier(CLK_LOCAL_MEM_FENCE); // bad\n"
    "  out[i] = tile[63 - id];\n"
    "}\n";

static const char BRANCHES[] =
    "void wait_for_all(void) {\n"
    "  barrier(CLK_LOCAL_MEM_FENCE); // bad\n"
    "}\n"
    "kernel void branches(global int *out, int bad) {\n"
    "  int i = get_global_id(0), id = get_local_id(0);\n"
    "  local int tile[64];\n"
    "  tile[id] = 1;\n"
    "  if (i < 192 + bad * 10) { // leads there\n"
    "    wait_for_all(); // leads there\n"
    "    out[i] = tile[63 - id];\n"
    "  }\n"
    "}\n";

static const char LOOPS[] =
    "kernel void loops(global int *out, int bad) {\n"
    "  int i = get_global_id(0), id = get_local_id(0);\n"
    "  local int tile[3][64];\n"
    "  int rounds = 3 - (i + bad * 10) / 64, sum = 0;\n"
    "  for (int round = 0; round < rounds; round++) { // leads there\n"
    "    tile[round][id] = 1;\n"
    "    barrier(CLK_LOCAL_MEM_FENCE); // bad\n"
    "    sum += tile[round][63 - id];\n"
    "  }\n"
    "  out[i] = rounds > 0 && sum == rounds;\n"
    "}\n";

static const char FORKS[] =
    "kernel void forks(global int *out, int bad) {\n"
    "  int i = get_global_id(0);\n"
    "  if (i < 192 + bad * 10) { // leads there\n"
    "    out[i] = 1;\n"
    "    barrier(CLK_LOCAL_MEM_FENCE); // bad\n"
    "  } else {\n"
    "    barrier(CLK_LOCAL_MEM_FENCE); // bad\n"
    "  }\n"
    "}\n";

static const char SKIPS[] =
    "kernel void skips(global int *out, int bad) {\n"
    "  int i = get_global_id(0), round = 0, passed = 0;\n"
    "  while (round++ < 3) {\n"
    "    if (round == (i + bad * 10) / 64 + 1) continue; // leads there\n"
    "    barrier(CLK_LOCAL_MEM_FENCE); // bad\n"
    "    passed++;\n"
    "  }\n"
    "  out[i] = passed == 2;\n"
    "}\n";

static const char HELPS[] =
    "int wait_unless(bool is_idle) {\n"
    "  if (is_idle) return 0; // leads there\n"
    "  barrier(CLK_LOCAL_MEM_FENCE); // bad\n"
    "  return 1;\n"
    "}\n"
    "kernel void helps(global int *out, int bad) {\n"
    "  out[get_global_id(0)] = wait_unless(get_global_id(0) >= 192 + bad * 10);\n"
    "}\n";

static void run(const char *name, const char *source) {
    cl_kernel kernel = build_kernel(name, source);
    cl_mem out = new_buffer(0);
    set_mem_arg(kernel, 0, out);
    launch_groups(kernel);
    cl_int values[N];
    CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    for (int i = 0; i < N && !is_bad(); i++)
        EXPECT(i < 3 * GROUP, values[i]);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "return if loop else continue helper legal");
    set_up();
    if (runs("return"))
        run("leaves", LEAVES);
    if (runs("if"))
        run("branches", BRANCHES);
    if (runs("loop"))
        run("loops", LOOPS);
    if (runs("else"))
        run("forks", FORKS);
    if (runs("continue"))
        run("skips", SKIPS);
    if (runs("helper"))
        run("helps", HELPS);
    tear_down();
}
