// case: local | args=local | options=--sanitize | finds=warning:uninitialised-read
//   | says=kernel tiles reads bytes of `tile` (local, 256 bytes) that nothing has set
//   | says=reads bytes of `given` | says=reads bytes of `count` | says=reads bytes of `early`
//   | says=program#1:9   sum += tile[63 | says=program#1:10   sum += given[63
//   | says=program#1:11   sum += early[id]; | says=program#1:12   if (id == 0)
// case: global | args=global | options=--sanitize | finds=warning:uninitialised-read
//   | says=kernel gather reads bytes of `written` (mem#1, 1,024 bytes) that nothing has set
//   | says=index 255; in work-item 255
//   | says=program#1:5   sum += written[i]; | says=program#1:6   sum += filled[i];
//   | says=program#1:7   sum += mapped[i]; | says=program#1:8   sum += copied[i];
//   | says=program#1:9   sum += rows[i]; | dumps=a fault at line 10 | dumps=a fault at line 11
//   | dumps=a fault at line 13
// case: legal | args=legal | options=--sanitize | absent=uninitialised-read
//   | says=checked 3 of 3 kernel launches

/* Kernels read memory of which all but a little has been set, in each way that sets it. */
#include "../kernel_faults.h"

static const char TILES[] =
    "kernel void tiles(global int *out, local int *given, int bad) {\n"
    "  int id = get_local_id(0), sum = 0;\n"
    "  local int tile[64], early[64], count;\n"
    "  if (id < 64 - bad) tile[id] = 1;\n"
    "  if (id >= bad) given[id] = 1;\n"
    "  if (get_group_id(0) < 4 - bad) early[id] = 1;\n"
    "  if (id == 0 && !bad) count = 0;\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  sum += tile[63 - id]; // bad\n"
    "  sum += given[63 - id]; // bad\n"
    "  sum += early[id]; // bad\n"
    "  if (id == 0) count += 1; // bad\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  out[get_global_id(0)] = sum + count;\n"
    "}\n";

static void tiles(void) {
    cl_kernel kernel = build_kernel("tiles", TILES);
    cl_mem out = new_blank_buffer();
    set_mem_arg(kernel, 0, out);
    set_local_arg(kernel, 1);
    launch_groups(kernel);
    if (!is_bad())
        require_buffer(out, 4);
}

static const char GATHER[] =
    "kernel void gather(global int *written, global int *filled, global int *mapped,\n"
    "                   global int *copied, global int *rows, global int *through_part,\n"
    "                   global int *computed, global int *out, int bad) {\n"
    "  int i = get_global_id(0), sum = 0;\n"
    "  sum += written[i]; // bad\n"
    "  sum += filled[i]; // bad\n"
    "  sum += mapped[i]; // bad\n"
    "  sum += copied[i]; // bad\n"
    "  sum += rows[i]; // bad\n"
    "  sum += through_part[i]; // bad\n"
    "  sum += computed[i]; // bad\n"
    "  if (!bad) out[i] = 0;\n"
    "  out[i] += sum; // bad\n"
    "}\n"
    "kernel void compute(global int *computed, int bad) {\n"
    "  if (get_global_id(0) != 100 || !bad) computed[get_global_id(0)] = 1;\n"
    "}\n";

static void gather(void) {
    enum { WRITTEN, FILLED, MAPPED, COPIED, ROWS, THROUGH_PART, COMPUTED, OUT, COUNT };
    cl_kernel kernel = build_kernel("gather", GATHER);
    cl_mem buffers[COUNT];
    for (int i = 0; i < COUNT; i++)
        set_mem_arg(kernel, i, buffers[i] = new_blank_buffer());
    cl_int ones[N];
    set_all(ones, 1);
    size_t gap = is_bad() ? sizeof(cl_int) : 0, size = BYTES - gap, origin[3] = {0};

    CHECK(clEnqueueWriteBuffer(queue, buffers[WRITTEN], CL_TRUE, 0, size, ones, 0, NULL, NULL));
    CHECK(clEnqueueFillBuffer(queue, buffers[FILLED], ones, 4, gap, size, 0, NULL, NULL));
    void *map = CREATE(clEnqueueMapBuffer, queue, buffers[MAPPED], CL_TRUE,
                       CL_MAP_WRITE_INVALIDATE_REGION, 0, size, 0, NULL, NULL);
    memcpy(map, ones, size);
    CHECK(clEnqueueUnmapMemObject(queue, buffers[MAPPED], map, 0, NULL, NULL));
    CHECK(clEnqueueCopyBuffer(queue, new_buffer(1), buffers[COPIED], 0, 0, size, 0, NULL, NULL));
    CHECK(clEnqueueWriteBufferRect(queue, buffers[ROWS], CL_TRUE, origin, origin,
                                   (size_t[]){BYTES / 4 - gap, 4, 1}, BYTES / 4, 0, BYTES / 4, 0,
                                   ones, 0, NULL, NULL));
    cl_mem part = CREATE(clCreateSubBuffer, buffers[THROUGH_PART], 0, CL_BUFFER_CREATE_TYPE_REGION,
                         &(cl_buffer_region){0, size});
    CHECK(clEnqueueWriteBuffer(queue, part, CL_TRUE, 0, size, ones, 0, NULL, NULL));
    cl_kernel compute = build_kernel("compute", GATHER);
    set_mem_arg(compute, 0, buffers[COMPUTED]);
    launch_groups(compute);

    launch_groups(kernel);
    if (!is_bad())
        require_buffer(buffers[OUT], 7);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "local global legal");
    set_up();
    if (runs("local"))
        tiles();
    if (runs("global"))
        gather();
    tear_down();
}
