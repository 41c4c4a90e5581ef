// case: in-group | args=in-group | options=--sanitize | finds=error:data-race
//   | says=in kernel in_group, work-items of one group race on `tile` (local, 256 bytes)
//   | says=work-items of one group race on `given` | says=work-items of one group race on `data`
//   | says=put barrier(CLK_LOCAL_MEM_FENCE) between the two
//   | says=put barrier(CLK_GLOBAL_MEM_FENCE) between the two
//   | says=program#1:6   tile[id] = 1; | says=program#1:7   sum += tile[id
//   | says=program#1:8   sum += given[id | says=program#1:9   given[id] = 1;
//   | says=program#1:10   winner[bad ? | says=program#1:11   data[i] = 1;
//   | says=program#1:12   sum += data[i
// case: between-groups | args=between-groups | options=--sanitize | finds=error:data-race
//   | says=work-groups race on `total` | says=work-groups race on `data`
//   | says=work-groups race on `last` | says=no barrier reaches across work-groups
//   | says=program#1:5   total[bad ? 0 | says=program#1:6   last[bad ? 0
//   | says=program#1:8   data[i] = 1; | says=program#1:10   out[i] = data[i
// case: wrong-fence | args=wrong-fence | options=--sanitize | finds=error:data-race
//   | says=add CLK_LOCAL_MEM_FENCE to the barrier between the two
//   | says=add CLK_GLOBAL_MEM_FENCE to the barrier between the two
//   | says=program#1:4   tile[id] = 1; | says=program#1:6   sum += tile[id
//   | says=program#1:7   data[i] = 1; | says=program#1:9   sum += data[i
// case: aliased | args=aliased | options=--sanitize | finds=error:data-race
//   | says=the launch gives the same memory as
//   | says=program#1:3   int value = in[(i | says=program#1:4   out[i] = value
// case: peek | args=peek | options=--sanitize | finds=warning:data-race
//   | says=program#1:9   atomic_inc(counts); | says=program#1:10   int seen = counts[1
// case: legal | args=legal | options=--sanitize | absent=data-race
//   | says=checked 6 of 6 kernel launches

/* Work-items share bytes, with and without something that orders them. */
#include "../kernel_faults.h"

static const char IN_GROUP[] =
    "kernel void in_group(global int *data, global int *out, local int *given, int bad) {\n"
    "  int i = get_global_id(0), id = get_local_id(0), sum = 0;\n"
    "  local int tile[64], winner[64];\n"
    "  tile[id] = given[id] = 0;\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  tile[id] = 1; // bad\n"
    "  sum += tile[id ^ bad]; // bad\n"
    "  sum += given[id ^ bad]; // bad\n"
    "  given[id] = 1; // bad\n"
    "  winner[bad ? 0 : id] = id; // bad\n"
    "  data[i] = 1; // bad\n"
    "  sum += data[i ^ bad]; // bad\n"
    "  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n"
    "  out[i] = sum + tile[id ^ 1] + given[63 - id] + data[i ^ 1];\n"
    "}\n";

static const char BETWEEN_GROUPS[] =
    "kernel void between_groups(global int *data, global int *out, global int *total,\n"
    "                           global int *last, int bad) {\n"
    "  int i = get_global_id(0), group = get_group_id(0);\n"
    "  if (get_local_id(0) == 0) {\n"
    "    total[bad ? 0 : group] += 1; // bad\n"
    "    last[bad ? 0 : group] = group + 1; // bad\n"
    "  }\n"
    "  data[i] = 1; // bad\n"
    "  barrier(CLK_GLOBAL_MEM_FENCE);\n"
    "  out[i] = data[i ^ (bad ? 64 : 1)]; // bad\n"
    "}\n";

static const char FENCES[] =
    "kernel void fences(global int *data, global int *out, int bad) {\n"
    "  int i = get_global_id(0), id = get_local_id(0), sum = 0;\n"
    "  local int tile[64];\n"
    "  tile[id] = 1; // bad\n"
    "  barrier(CLK_GLOBAL_MEM_FENCE);\n"
    "  sum += tile[id ^ bad]; // bad\n"
    "  data[i] = 1; // bad\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  sum += data[i ^ bad]; // bad\n"
    "  sum += tile[id ^ 1];\n"
    "  barrier(CLK_GLOBAL_MEM_FENCE);\n"
    "  out[i] = sum + data[i ^ 1];\n"
    "}\n";

/* With one buffer as both arguments, it is legal only while each work-item keeps to its element. */
static const char ROTATED[] =
    "kernel void rotated(global const int *in, global int *out, int bad) {\n"
    "  int i = get_global_id(0);\n"
    "  int value = in[(i + bad) % 256]; // bad\n"
    "  out[i] = value + 1; // bad\n"
    "}\n";

static const char HARMLESS[] =
    "kernel void harmless(global int *counts, global int *out, global char *bytes,\n"
    "                     global int *flags, global int2 *pairs, int bad) {\n"
    "  int i = get_global_id(0), id = get_local_id(0);\n"
    "  local int count, flag;\n"
    "  local char small[64];\n"
    "  count = 0;\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  atomic_inc(&count);\n"
    "  atomic_inc(counts); // bad\n"
    "  int seen = counts[1 - bad]; // bad\n"
    "  bytes[i] = small[id] = 1;\n"
    "  flags[0] = flag = 1;\n"
    "  if (i % 2) pairs[i / 2].x = 1; else pairs[i / 2].y = 1;\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  out[i] = seen + count + flag + small[id ^ 1];\n"
    "}\n";

static cl_mem buffers[5];

/* Gives the kernel this many buffers of zeros. The second is its output. */
static cl_kernel prepare(const char *name, const char *source, int count) {
    cl_kernel kernel = build_kernel(name, source);
    for (int i = 0; i < count; i++)
        set_mem_arg(kernel, i, buffers[i] = new_buffer(0));
    return kernel;
}

static void expect_output(cl_kernel kernel, cl_int expected) {
    launch_groups(kernel);
    if (!is_bad())
        require_buffer(buffers[1], expected);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "in-group between-groups wrong-fence aliased peek legal");
    set_up();
    if (runs("in-group")) {
        cl_kernel kernel = prepare("in_group", IN_GROUP, 2);
        set_local_arg(kernel, 2);
        expect_output(kernel, 5);
    }
    if (runs("between-groups"))
        expect_output(prepare("between_groups", BETWEEN_GROUPS, 4), 1);
    if (runs("wrong-fence"))
        expect_output(prepare("fences", FENCES, 2), 4);
    if (runs("aliased")) {
        cl_kernel kernel = prepare("rotated", ROTATED, 2);
        set_mem_arg(kernel, 0, buffers[1]);
        expect_output(kernel, 1);
        /* The end of a launch orders it before the next. */
        if (!is_bad())
            expect_output(kernel, 2);
    }
    if (runs("peek")) {
        expect_output(prepare("harmless", HARMLESS, 5), GROUP + 2);
        EXPECT(N, element_of(buffers[0], 0));
        EXPECT(0x01010101, element_of(buffers[2], N / 4 - 1));
        EXPECT(1, element_of(buffers[3], 0));
        require_buffer(buffers[4], 1);
    }
    tear_down();
}
