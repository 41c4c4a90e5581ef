// case: shifted | quirk=pitch-create | args=read 960 540 rgba8 | plain=1
//   | finds=error:pitch-mismatch | says=mem#1 came back shifted: row y is off by 64·y pixels
//   | says=a row pitch of 4,096 bytes (1,024 pixels), not 3,840 bytes (960 pixels)
//   | says=cause: the driver | says=--fix pitch-safe-copy
// case: other-size | quirk=pitch-create | env=QUIRK_PITCH_ALIGN=32 | args=read 333 77 r8 | plain=1
//   | finds=error:pitch-mismatch | says=off by 19·y pixels
// case: wide-pixels | quirk=pitch-create | env=QUIRK_PITCH_ALIGN=64 | args=read 100 50 rgba16
//   | plain=1 | finds=error:pitch-mismatch | says=off by 28·y pixels
// case: floats-shifted | quirk=pitch-create | env=QUIRK_PITCH_FLOATS=1 | args=read 240 60 rgba32f
//   | plain=1 | finds=error:pitch-mismatch | says=off by 16·y pixels
// case: narrow | quirk=pitch-create | args=read 10 2000 rgba8 | plain=1
//   | finds=error:pitch-mismatch | says=off by 246·y pixels
// case: large | quirk=pitch-create | args=read 4000 2000 rgba8 | plain=1
//   | finds=error:pitch-mismatch | says=off by 96·y pixels
// case: kernel-only | quirk=pitch-create | args=kernel 960 540 rgba8 | options=--verify | plain=1
//   | finds=error:pitch-mismatch | says=off by 64·y pixels | says=--verify read the data back
// case: aligned-width | quirk=pitch-create | args=read 1024 540 rgba8 | absent=pitch-mismatch
// case: floats-spared | quirk=pitch-create | args=read 960 540 rgba32f | absent=pitch-mismatch
// case: sound-driver | quirk= | args=read 960 540 rgba8 | absent=pitch-mismatch
// case: sound-kernel-only | quirk= | args=kernel 960 540 rgba8 | options=--verify
//   | absent=pitch-mismatch
// case: fixed | quirk=pitch-create | args=read 960 540 rgba8 | options=--fix pitch-safe-copy
//   | plain=1 | traced=0
// case: fixed-kernel-only | quirk=pitch-create | args=kernel 960 540 rgba8
//   | options=--fix pitch-safe-copy --verify | plain=1 | traced=0

/* An image is created from host memory, then read back by the host or only by a kernel.
 * Arguments: read|kernel [WIDTH HEIGHT r8|rgba8|rgba16|rgba32f] */
#include "../image.h"

static const struct format {
    const char *name;
    cl_image_format image;
    size_t pixel_size;
    const char *store; /* OpenCL C that turns the pixel `p` back into its bytes. */
} formats[] = {
    {"r8", {CL_R, CL_UNORM_INT8}, 1, "((global uchar *)out)[i] = convert_uchar_rte(p.x * 255)"},
    {"rgba8",
     {CL_RGBA, CL_UNORM_INT8},
     4,
     "((global uchar4 *)out)[i] = convert_uchar4_rte(p * 255)"},
    {"rgba16",
     {CL_RGBA, CL_UNORM_INT16},
     8,
     "((global ushort4 *)out)[i] = convert_ushort4_rte(p * 65535)"},
    {"rgba32f", {CL_RGBA, CL_FLOAT}, 16, "out[i] = p"},
};

static const struct format *format_named(const char *name) {
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];
    fprintf(stderr, "unknown format: %s\n", name);
    exit(2);
}

static void read_by_kernel(cl_mem image, const struct format *format, const size_t *region,
                           void *pixels) {
    char source[512];
    snprintf(source, sizeof source,
             "kernel void unpack(read_only image2d_t image, global float4 *out) {\n"
             "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
             "    size_t i = at.y * get_global_size(0) + at.x;\n"
             "    float4 p = read_imagef(image, at);\n"
             "    %s;\n"
             "}\n",
             format->store);
    cl_kernel kernel = build_kernel("unpack", source);
    size_t size = region[0] * region[1] * format->pixel_size;
    cl_mem out = CREATE(clCreateBuffer, context, CL_MEM_WRITE_ONLY, size, NULL);
    set_mem_arg(kernel, 0, image);
    set_mem_arg(kernel, 1, out);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, region, NULL, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, size, pixels, 0, NULL, NULL));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(out));
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "read kernel");
    size_t width = argc > 2 ? strtoul(argv[2], NULL, 10) : 960;
    size_t height = argc > 3 ? strtoul(argv[3], NULL, 10) : 540;
    const struct format *format = format_named(argc > 4 ? argv[4] : "rgba8");
    size_t region[3] = {width, height, 1}, pitch = width * format->pixel_size;

    unsigned char *sent = new_noise(pitch * height), *received = allocate(pitch * height);
    if (format->image.image_channel_data_type == CL_FLOAT) /* Noise would hold NaNs. */
        for (size_t i = 0; i < pitch * height / sizeof(float); i++)
            ((float *)sent)[i] = i;

    set_up();
    cl_mem image =
        new_image(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, format->image, width, height, sent);
    if (mode_is("kernel"))
        read_by_kernel(image, format, region, received);
    else
        CHECK(clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, region, 0, 0, received, 0,
                                 NULL, NULL));
    CHECK(clReleaseMemObject(image));
    tear_down();

    require_rows(received, pitch, sent, pitch, pitch, height);
    free(sent);
    free(received);
}
