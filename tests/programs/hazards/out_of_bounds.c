// case: spaces | args=spaces | options=--sanitize | plain=any | traced=0 | finds=error:out-of-bounds
//   | says=kernel spaces reads 4 bytes just past the end of `in` (mem#1, 1,024 bytes)
//   | says=index 256, where the last is 255; in work-item 255
//   | says=reads 4 bytes just before the start of `in` | says=bytes past the end of `in`
//   | says=`weights` (mem#4, 1,024 bytes) | says=`table` (constant
//   | says=clEnqueueNDRangeKernel, global size 256
//   | says=program#1:8   sum += in[i + | says=program#1:9   sum += in[i -
//   | says=program#1:10   sum += in[i + | says=program#1:11   sum += weights[i
//   | says=program#1:12   sum += table[i | dumps=a fault at line 13 | dumps=a fault at line 14
//   | dumps=a fault at line 15 | dumps=a fault at line 17 | dumps=a fault at line 18
//   | dumps=a fault at line 19 | dumps=a fault at line 20 | dumps=a fault at line 21
//   | dumps=a fault at line 22
// case: routes | args=routes | options=--sanitize | plain=any | traced=0 | finds=error:out-of-bounds
//   | says=program#1:5   return from[index]; | says=program#1:12   sum += AT(in,
//   | says=program#1:14   sum += *p; | says=program#1:15   sum += entries[i
//   | says=program#1:16   sum += (entries | dumps=a fault at line 18 | dumps=a fault at line 19
//   | dumps=a fault at line 20 | dumps=a fault at line 21 | dumps=a fault at line 24
//   | dumps=a fault at line 27
// case: sub-buffer | args=sub-buffer | options=--sanitize | plain=any | traced=0
//   | finds=error:out-of-bounds | says=reads 4 bytes just before the start of `in` (mem#
//   | says=writes 4 bytes just past the end of `out` (mem#
//   | says=program#1:3   int value = in[i | says=program#1:4   out[i + bad]
// case: svm | args=svm | options=--sanitize | plain=any | traced=0 | finds=error:out-of-bounds
//   | says=reads 4 bytes just before the start of `in` (svm#1, 1,024 bytes)
//   | says=writes 4 bytes just past the end of `out` (svm#2, 1,024 bytes)
//   | says=program#1:3   int value = in[i | says=program#1:4   out[i + bad]
// case: null | args=null | options=--sanitize | plain=any | traced=0 | finds=error:out-of-bounds
//   | says=reads 4 bytes through `absent`, which is null
//   | says=program#1:3   if (absent | says=program#1:5   *target = sum;
// case: image | args=image | options=--sanitize | plain=any | traced=0 | finds=error:out-of-bounds
//   | says=writes outside the image `image` | says=where the size is (16, 16)
//   | says=program#1:3   write_imagei(image, | says=program#1:4   write_imagei(image,
// case: legal | args=legal | options=--sanitize | absent=out-of-bounds
//   | says=checked 6 of 6 kernel launches

/* Kernels leave their memory in every way. Under the checks such a read gives 0 and such a write
 * does not happen, so the faulty modes check results too. A report shows five places of a hazard,
 * and `dump` the rest. */
#include "../image.h"
#include "../kernel_faults.h"

static const char SPACES[] =
    "constant int table[4] = {1, 1, 1, 1};\n"
    "kernel void spaces(global int *in, global int *ones, global int *out, constant int *weights,\n"
    "                   local int *given, int bad) {\n"
    "  int i = get_global_id(0), id = get_local_id(0), sum = 0, own[4] = {1, 1, 1, 1};\n"
    "  local int tile[64];\n"
    "  tile[id] = given[id] = 1;\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  sum += in[i + bad]; // bad\n"
    "  sum += in[i - bad]; // bad\n"
    "  sum += in[i + bad * 100000000]; // bad\n"
    "  sum += weights[i + bad]; // bad\n"
    "  sum += table[i % 4 + bad]; // bad\n"
    "  sum += tile[id + bad]; // bad\n"
    "  sum += given[id - bad]; // bad\n"
    "  sum += own[i % 4 + bad]; // bad\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  ones[i + bad] = 1; // bad\n"
    "  ones[i - bad] = 1; // bad\n"
    "  ones[i - bad * 100000000] = 1; // bad\n"
    "  tile[id - bad] = 1; // bad\n"
    "  given[id + bad] = 1; // bad\n"
    "  own[i % 4 - bad] = 1; // bad\n"
    "  out[i] = sum + own[i % 4];\n"
    "}\n";

static void spaces(void) {
    cl_kernel kernel = build_kernel("spaces", SPACES);
    cl_mem in = new_buffer(1), ones = new_buffer(0), out = new_buffer(0);
    set_mem_arg(kernel, 0, in);
    set_mem_arg(kernel, 1, ones);
    set_mem_arg(kernel, 2, out);
    set_mem_arg(kernel, 3, new_buffer(1));
    set_local_arg(kernel, 4);
    launch_groups(kernel);
    require_buffer(ones, 1);
    EXPECT(is_bad() ? 6 : 9, element_of(out, 0));
    EXPECT(is_bad() ? 3 : 9, element_of(out, N - 1));
    if (!is_bad())
        require_buffer(out, 9);
}

static const char ROUTES[] =
    "#define AT(array, index) array[index]\n"
    "typedef struct { int key, values[3]; } Entry;\n"
    "typedef struct { global int *data; int offset; } View;\n"
    "int fetch(global int *from, int index) {\n"
    "  return from[index]; // bad\n"
    "}\n"
    "kernel void routes(global int *in, global Entry *entries, global int *ones,\n"
    "                   global int *counts, global int *copies, global int *out, int bad) {\n"
    "  int i = get_global_id(0), first = get_group_id(0) * 64, sum = 0;\n"
    "  local int tile[64];\n"
    "  sum += fetch(in, i + bad);\n"
    "  sum += AT(in, i + bad); // bad\n"
    "  for (global int *p = in + 254; p < in + 256 + bad; p++)\n"
    "    sum += *p; // bad\n"
    "  sum += entries[i / 4 + bad].key; // bad\n"
    "  sum += (entries + 63)->values[2 + bad]; // bad\n"
    "  View view = {in, bad};\n"
    "  sum += view.data[i + view.offset]; // bad\n"
    "  sum += vload4(i / 4, in + bad).w; // bad\n"
    "  vstore4((int4)1, i / 4, ones + bad); // bad\n"
    "  atomic_inc(counts + i + bad); // bad\n"
    "  event_t done = async_work_group_copy(tile, in + first, 64, 0);\n"
    "  wait_group_events(1, &done);\n"
    "  done = async_work_group_copy(copies + first + bad, tile, 64, 0); // bad\n"
    "  wait_group_events(1, &done);\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  done = async_work_group_copy(tile, in + first + bad, 64, 0); // bad\n"
    "  wait_group_events(1, &done);\n"
    "  out[i] = sum;\n"
    "}\n";

static void routes(void) {
    cl_kernel kernel = build_kernel("routes", ROUTES);
    cl_mem buffers[6];
    for (int i = 0; i < 6; i++)
        set_mem_arg(kernel, i, buffers[i] = new_buffer(i < 2));
    launch_groups(kernel);
    EXPECT(is_bad() ? 2 : 8, element_of(buffers[5], N - 1));
    for (int i = 2; i < 6 && !is_bad(); i++)
        require_buffer(buffers[i], i < 5 ? 1 : 8);
}

static const char SHIFT[] =
    "kernel void shift(global int *in, global int *out, int start, int bad) {\n"
    "  int i = get_global_id(0) + start;\n"
    "  int value = in[i - bad]; // bad\n"
    "  out[i + bad] = value; // bad\n"
    "}\n";

/* Both neighbours of each sub-buffer belong to its parent. */
static void sub_buffer(cl_kernel kernel) {
    cl_mem parent = CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, 5 * BYTES, NULL), parts[2];
    CHECK(clEnqueueFillBuffer(queue, parent, &(cl_int){7}, 4, 0, 5 * BYTES, 0, NULL, NULL));
    CHECK(clEnqueueFillBuffer(queue, parent, &(cl_int){1}, 4, BYTES, BYTES, 0, NULL, NULL));
    for (int i = 0; i < 2; i++) {
        cl_buffer_region region = {(1 + 2 * i) * BYTES, BYTES};
        parts[i] = CREATE(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
        set_mem_arg(kernel, i, parts[i]);
    }
    CHECK(clSetKernelArg(kernel, 2, sizeof(cl_int), &(cl_int){0}));
    launch_groups(kernel);
    EXPECT(7, element_of(parent, 4 * N));
    if (is_bad())
        EXPECT(0, element_of(parts[1], 1));
    else
        require_buffer(parts[1], 1);
}

/* The arguments point to the middle of their allocations, so negative indices are legal. */
static void svm(cl_kernel kernel) {
    cl_int *memory[2];
    for (int i = 0; i < 2; i++) {
        memory[i] = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
        REQUIRE(memory[i], "no SVM");
        CHECK(clEnqueueSVMMemFill(queue, memory[i], &(cl_int){1 - i}, 4, BYTES, 0, NULL, NULL));
        CHECK(clSetKernelArgSVMPointer(kernel, i, memory[i] + N / 2));
    }
    CHECK(clSetKernelArg(kernel, 2, sizeof(cl_int), &(cl_int){-N / 2}));
    launch_groups(kernel);
    cl_int values[N];
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, values, memory[1], BYTES, 0, NULL, NULL));
    for (int i = 0; i < N; i++)
        EXPECT(!is_bad() || i > 1, values[i]);
    clSVMFree(context, memory[0]);
    clSVMFree(context, memory[1]);
}

static bool has_svm(void) {
    cl_device_svm_capabilities kinds = 0;
    clGetDeviceInfo(device, CL_DEVICE_SVM_CAPABILITIES, sizeof kinds, &kinds, NULL);
    return kinds != 0;
}

static const char NULLS[] =
    "kernel void nulls(global int *absent, global int *out, int bad) {\n"
    "  int i = get_global_id(0), sum = 1;\n"
    "  if (absent || bad) sum += absent[i]; // bad\n"
    "  global int *target = bad ? 0 : out + i;\n"
    "  *target = sum; // bad\n"
    "}\n";

static void nulls(void) {
    cl_kernel kernel = build_kernel("nulls", NULLS);
    cl_mem out = new_buffer(0);
    set_mem_arg(kernel, 0, NULL);
    set_mem_arg(kernel, 1, out);
    launch_groups(kernel);
    require_buffer(out, !is_bad());
}

static const char PAINT[] =
    "kernel void paint(write_only image2d_t image, int bad) {\n"
    "  int x = get_global_id(0) % 16, y = get_global_id(0) / 16;\n"
    "  write_imagei(image, (int2)(x + bad, y), 1); // bad\n"
    "  write_imagei(image, (int2)(x, y - bad), 1); // bad\n"
    "}\n";

static void image(void) {
    cl_kernel kernel = build_kernel("paint", PAINT);
    cl_int pixels[4 * N] = {0};
    cl_image_format format = {CL_RGBA, CL_SIGNED_INT32};
    cl_mem image = new_image(CL_MEM_COPY_HOST_PTR, format, 16, 16, pixels);
    set_mem_arg(kernel, 0, image);
    launch_groups(kernel);
    CHECK(clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, (size_t[]){16, 16, 1}, 0, 0, pixels,
                             0, NULL, NULL));
    /* Only a write past the end of the row above could reach the first pixel of the last row. */
    for (int i = 0; i < N; i++)
        EXPECT(!is_bad() || i != 15 * 16, pixels[4 * i]);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "spaces routes sub-buffer svm null image legal");
    set_up();
    if (runs("spaces"))
        spaces();
    if (runs("routes"))
        routes();
    cl_kernel shift = runs("sub-buffer") || runs("svm") ? build_kernel("shift", SHIFT) : NULL;
    if (runs("sub-buffer"))
        sub_buffer(shift);
    if (mode_is("svm") || (runs("svm") && has_svm()))
        svm(shift);
    if (runs("null"))
        nulls();
    if (runs("image"))
        image();
    tear_down();
}
