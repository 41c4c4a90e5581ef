/* What all three Direct3D sharing extensions promise alike. */
#include "com_checks.h"

typedef cl_int(CL_API_CALL *hand_over_fn)(cl_command_queue, cl_uint, const cl_mem *, cl_uint,
                                          const cl_event *, cl_event *);

static struct extension {
    const char *name;
    hand_over_fn acquire, release;
    cl_command_type acquire_command, release_command;
    cl_int already_acquired, not_acquired;
} extension;

static const cl_mem_flags accesses[] = {CL_MEM_READ_WRITE, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY};

enum { MOST = 1 << 16 };

/* The `n`th picture. */
static unsigned char *picture(int n) {
    static unsigned char *noise;
    if (!noise)
        noise = new_tame_noise(MOST + 256);
    return noise + 16 * n;
}

#define REQUIRE_ANSWER(function, object, name, type, expected)                       \
    do {                                                                             \
        type answer_;                                                                \
        size_t size_;                                                                \
        CHECK(function(object, name, sizeof answer_, &answer_, &size_));             \
        REQUIRE(size_ == sizeof answer_ && answer_ == (expected), "wrong " #name);   \
    } while (0)

static void require_advertised(void) {
    static char text[1 << 16];
    CHECK(clGetPlatformInfo(platform, CL_PLATFORM_EXTENSIONS, sizeof text, text, NULL));
    REQUIRE(strstr(text, extension.name), "the platform lacks %s", extension.name);
    CHECK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof text, text, NULL));
    REQUIRE(strstr(text, extension.name), "the device lacks %s", extension.name);
}

/* A buffer's extent has no format. */
static void transfer(cl_mem mem, struct extent extent, enum direction direction, void *bytes) {
    const size_t *region = extent.region;
    if (!extent.format.image_channel_order)
        CHECK(direction == READ
                  ? clEnqueueReadBuffer(queue, mem, CL_TRUE, 0, extent.size, bytes, 0, NULL, NULL)
                  : clEnqueueWriteBuffer(queue, mem, 0, 0, extent.size, bytes, 0, NULL, NULL));
    else
        CHECK(direction == READ
                  ? clEnqueueReadImage(queue, mem, CL_TRUE, zero_origin, region, 0, 0, bytes, 0,
                                       NULL, NULL)
                  : clEnqueueWriteImage(queue, mem, CL_FALSE, zero_origin, region, 0, 0, bytes, 0,
                                        NULL, NULL));
}

/* OpenCL must find `found` in the object, and leaves `left` there. It does not wait at the end:
 * the release alone must order Direct3D's next calls. */
static void exchange(cl_mem mem, struct extent extent, const void *found, void *left) {
    static unsigned char actual[MOST];
    if (extent.format.image_channel_order) {
        cl_image_format format;
        CHECK(clGetImageInfo(mem, CL_IMAGE_FORMAT, sizeof format, &format, NULL));
        REQUIRE(memcmp(&format, &extent.format, sizeof format) == 0, "wrong image format");
        REQUIRE_ANSWER(clGetImageInfo, mem, CL_IMAGE_WIDTH, size_t, extent.region[0]);
        REQUIRE_ANSWER(clGetImageInfo, mem, CL_IMAGE_HEIGHT, size_t, extent.region[1]);
    } else {
        REQUIRE_ANSWER(clGetMemObjectInfo, mem, CL_MEM_SIZE, size_t, extent.size);
    }
    cl_event acquired, released;
    CHECK(extension.acquire(queue, 1, &mem, 0, NULL, &acquired));
    transfer(mem, extent, READ, actual);
    REQUIRE(memcmp(actual, found, extent.size) == 0, "OpenCL has the wrong bytes");
    transfer(mem, extent, WRITE, left);
    CHECK(extension.release(queue, 1, &mem, 0, NULL, &released));
    require_command_type(acquired, extension.acquire_command);
    require_command_type(released, extension.release_command);
}

/* Leaves `left` in the object from behind a user event, which must not deadlock. */
static void write_behind_a_gate(cl_mem mem, struct extent extent, void *left) {
    cl_event gate = new_gate();
    CHECK(extension.acquire(queue, 1, &mem, 1, &gate, NULL));
    transfer(mem, extent, WRITE, left);
    CHECK(extension.release(queue, 1, &mem, 0, NULL, NULL));
    open_gate(gate);
    CHECK(clFinish(queue));
}

/* Releases `mem`, which wraps `resource`. The program has one reference to each. */
static void check_states_and_counts(cl_mem mem, void *resource) {
    cl_mem plain = new_buffer(0);
    EXPECT(CL_INVALID_MEM_OBJECT, extension.acquire(queue, 1, &plain, 0, NULL, NULL));
    EXPECT(CL_INVALID_VALUE, extension.acquire(queue, 1, NULL, 0, NULL, NULL));
    EXPECT(CL_INVALID_VALUE, extension.release(queue, 0, &mem, 0, NULL, NULL));
    EXPECT(CL_INVALID_EVENT_WAIT_LIST, extension.acquire(queue, 1, &mem, 1, NULL, NULL));
    CHECK(extension.acquire(queue, 0, NULL, 0, NULL, NULL));
    CHECK(clReleaseMemObject(plain));
    EXPECT(extension.not_acquired, extension.release(queue, 1, &mem, 0, NULL, NULL));
    CHECK(extension.acquire(queue, 1, &mem, 0, NULL, NULL));
    EXPECT(extension.already_acquired, extension.acquire(queue, 1, &mem, 0, NULL, NULL));
    CHECK(extension.release(queue, 1, &mem, 0, NULL, NULL));

    CHECK(clRetainMemObject(mem));
    CHECK(clReleaseMemObject(mem));
    REQUIRE_REFERENCES(resource, 2);
    CHECK(clReleaseMemObject(mem));
    REQUIRE_REFERENCES(resource, 1);
}

/* Releases the context, whose device had `before` references without it. */
static void check_context_count(void *d3d_device, ULONG before) {
    CHECK(clRetainContext(context));
    CHECK(clReleaseContext(context));
    REQUIRE_REFERENCES(d3d_device, before + 1);
    tear_down();
    REQUIRE_REFERENCES(d3d_device, before);
}
