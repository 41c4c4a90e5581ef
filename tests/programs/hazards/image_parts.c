// case: levels | quirk=mipmaps | args=levels | absent=unordered-access | dumps=origin=[0, 0, 0, 1]
// case: levels-verified | quirk=mipmaps | args=levels | options=--verify --fix pitch-safe-copy
//   | absent=unordered-access
// case: flat-levels | quirk=mipmaps | args=flat-levels | absent=unordered-access
// case: same-level | quirk=mipmaps | args=same-level | finds=error:unordered-access
//   | says=writes bytes 2,048 to 2,303 of mem#1
// case: short-origin | args=short-origin | dumps=origin=[0, 0, 0], region
// case: planes | args=planes
//   | env=OCL_ICD_VENDORS=/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so
//   | env=NEOReadDebugKeys=1 | env=SetCommandStreamReceiver=1 | env=ProductFamilyOverride=tgllp
//   | absent=unordered-access
// case: same-plane | args=same-plane
//   | env=OCL_ICD_VENDORS=/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so
//   | env=NEOReadDebugKeys=1 | env=SetCommandStreamReceiver=1 | env=ProductFamilyOverride=tgllp
//   | finds=error:unordered-access | says=writes bytes 256 to 383 of mem#1, through mem#3
// case: packed-halves | args=packed-halves
//   | env=OCL_ICD_VENDORS=/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so
//   | env=NEOReadDebugKeys=1 | env=SetCommandStreamReceiver=1 | env=ProductFamilyOverride=tgllp
//   | finds=note:unordered-access | says=may both touch mem#1

/* Two queues write parts of one image with no order between them: mip levels, planes, or the halves
 * of an image whose pixels cltap has no size for. Intel's driver runs with no GPU here. */
#include "../common.h"

#include <sys/mman.h>

enum { NV12 = 0x410E, YUYV = 0x4076, ACCESS_FLAGS_UNRESTRICTED = 1 << 25, PAGE = 4096 };

struct part {
    cl_mem image;
    size_t origin[4], region[3];
};

static cl_mem new_image(cl_mem_flags flags, cl_channel_order order, cl_image_desc desc) {
    cl_image_format format = {order, CL_UNORM_INT8};
    return CREATE(clCreateImage, context, flags, &format, &desc, NULL);
}

static cl_image_desc flat(size_t side) {
    return (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, side, side, .num_mip_levels = 0};
}

static void write_both(struct part first, struct part second) {
    static cl_uchar bytes[2][8 * 8 * 8 * 4];
    memset(bytes[0], 1, sizeof bytes[0]);
    memset(bytes[1], 2, sizeof bytes[1]);
    cl_command_queue other = new_queue(0);
    CHECK(clEnqueueWriteImage(queue, first.image, CL_FALSE, first.origin, first.region, 0, 0,
                              bytes[0], 0, NULL, NULL));
    CHECK(clEnqueueWriteImage(other, second.image, CL_FALSE, second.origin, second.region, 0, 0,
                              bytes[1], 0, NULL, NULL));
    CHECK(clFinish(other));
    CHECK(clFinish(queue));
    CHECK(clReleaseCommandQueue(other));
}

static void require_filled(struct part part, cl_uchar value) {
    static cl_uchar bytes[8 * 8 * 8 * 4];
    CHECK(clEnqueueReadImage(queue, part.image, CL_TRUE, part.origin, part.region, 0, 0, bytes, 0,
                             NULL, NULL));
    for (size_t i = 0; i < part.region[0] * part.region[1] * part.region[2] * 4; i++)
        REQUIRE(bytes[i] == value, "byte %zu is %d, not %d", i, bytes[i], value);
}

static void levels(void) {
    bool is_flat = mode_is("flat-levels");
    cl_image_desc desc = flat(8);
    desc.num_mip_levels = 2;
    if (!is_flat) {
        desc.image_type = CL_MEM_OBJECT_IMAGE3D;
        desc.image_depth = 8;
    }
    cl_mem image = new_image(0, CL_RGBA, desc);
    struct part large = {image, {0}, {8, 8, is_flat ? 1 : 8}};
    struct part small = {image, {0, 0, is_flat, !is_flat}, {4, 4, is_flat ? 1 : 4}};
    write_both(mode_is("same-level") ? small : large, small);
    if (!mode_is("same-level")) {
        require_filled(large, 1);
        require_filled(small, 2);
    }
    CHECK(clReleaseMemObject(image));
}

/* With one level, an origin has three numbers, and this one ends where readable memory does. */
static void short_origin(void) {
    char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED && mprotect(pages + PAGE, PAGE, PROT_NONE) == 0, "no pages");
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE3D, 2, 2, 2, .num_mip_levels = 0};
    cl_mem image = new_image(0, CL_RGBA, desc);
    CHECK(clEnqueueWriteImage(queue, image, CL_TRUE, (size_t *)(pages + PAGE) - 3,
                              (size_t[]){2, 2, 2}, 0, 0, pages, 0, NULL, NULL));
    CHECK(clReleaseMemObject(image));
}

static void planes(void) {
    cl_mem_flags flags = CL_MEM_READ_ONLY | CL_MEM_HOST_NO_ACCESS | ACCESS_FLAGS_UNRESTRICTED;
    cl_image_desc plane = flat(0);
    plane.mem_object = new_image(flags, NV12, flat(16));
    struct part luma = {new_image(CL_MEM_READ_WRITE, CL_R, plane), {0}, {16, 16, 1}};
    plane.image_depth = 1;
    struct part chroma = {new_image(CL_MEM_READ_WRITE, CL_RG, plane), {0}, {8, 8, 1}};
    write_both(mode_is("same-plane") ? chroma : luma, chroma);
    CHECK(clReleaseMemObject(luma.image));
    CHECK(clReleaseMemObject(chroma.image));
    CHECK(clReleaseMemObject(plane.mem_object));
}

static void packed_halves(void) {
    cl_mem image = new_image(CL_MEM_READ_ONLY, YUYV, flat(16));
    write_both((struct part){image, {0}, {16, 8, 1}}, (struct part){image, {0, 8}, {16, 8, 1}});
    CHECK(clReleaseMemObject(image));
}

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "levels flat-levels same-level short-origin planes same-plane packed-halves");
    set_up();
    if (strstr(mode, "level"))
        levels();
    else if (strstr(mode, "plane"))
        planes();
    else if (mode_is("short-origin"))
        short_origin();
    else
        packed_halves();
    tear_down();
}
