// case: sound-driver | args=1 150 | options=--fix pitch-safe-copy
// case: every-bug | args=2 400 | options=--fix pitch-safe-copy | plain=1 | traced=0
//   | quirk=pitch-create,pitch-write,pitch-read,pitch-map,pitch-rect-write,pitch-rect-read
//   | env=QUIRK_PITCH_ALIGN=8 | env=QUIRK_PITCH_FLOATS=1
// case: every-bug-on-a-gpu | args=3 400 | options=--fix pitch-safe-copy | plain=1 | traced=0
//   | quirk=gl-wrong-device,pitch-create,pitch-write,pitch-read,pitch-map,pitch-rect-write,pitch-rect-read
//   | env=QUIRK_PITCH_ALIGN=8 | env=QUIRK_PITCH_FLOATS=1

/* Random images and rects go through random transfers, and are compared with a copy on the host.
 * Arguments: [SEED [OBJECTS [no-barriers]]], the last for a driver that ignores them out of order. */
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include "../common.h"

enum { GAP = 0xA5, STEPS = 6 };

static cl_ulong state;

static size_t below(size_t limit) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 33) % limit;
}

/* Rows of bytes in host memory. A 1D array's layers count as rows. */
struct box {
    unsigned char *start;
    size_t row, slice;
};

/* An image, or a buffer seen as a box of 1-byte pixels. */
static struct {
    cl_mem mem;
    cl_mem_object_type type;
    size_t pixel, size[3], bytes;
    struct box expected, used; /* `used` is the memory of CL_MEM_USE_HOST_PTR. */
} it;

static size_t origin[3], region[3];
static int number;
static bool has_barriers;
static cl_command_queue queues[2]; /* In order, and out of order if the device can. */

#define HOLD(condition, what)                                                                   \
    REQUIRE(condition, "object %d (type %#x, %zu-byte pixels, %zux%zux%zu), %zux%zux%zu: %s",   \
            number, it.type, it.pixel, it.size[0], it.size[1], it.size[2], region[0], region[1], \
            region[2], what)

static struct box at_origin(struct box box) {
    box.start += origin[0] * it.pixel + origin[1] * box.row + origin[2] * box.slice;
    return box;
}

static unsigned char *row_of(struct box box, size_t index) {
    return box.start + index % region[1] * box.row + index / region[1] * box.slice;
}

static void copy_region(struct box to, struct box from) {
    for (size_t i = 0; i < region[1] * region[2]; i++)
        memcpy(row_of(to, i), row_of(from, i), region[0] * it.pixel);
}

static void require_region(struct box box, const char *what) {
    for (size_t i = 0; i < region[1] * region[2]; i++)
        HOLD(!memcmp(row_of(box, i), row_of(at_origin(it.expected), i), region[0] * it.pixel),
             what);
}

static void scribble(struct box box) {
    for (size_t i = 0; i < region[1] * region[2]; i++)
        for (size_t x = 0; x < region[0] * it.pixel; x++)
            row_of(box, i)[x] = below(256);
    copy_region(at_origin(it.expected), box);
}

static void choose_region(bool whole) {
    for (int axis = 0; axis < 3; axis++) {
        origin[axis] = whole ? 0 : below(it.size[axis]) / 2;
        region[axis] = whole ? it.size[axis] : 1 + below(it.size[axis] - origin[axis]);
    }
}

/* The program's memory for the region, and the pitches as a call takes them. */
struct host {
    unsigned char *memory;
    size_t size, row_pitch, slice_pitch;
    struct box box;
};

static struct host new_host(bool any_slice_pitch) {
    size_t tight = region[0] * it.pixel, lead = below(3) * it.pixel;
    size_t row = tight + (size_t[]){0, below(5), below(90)}[below(3)] * it.pixel;
    size_t slice = row * (region[1] + below(2) * below(3));
    if (any_slice_pitch && below(3) == 0)
        slice += below(7) * it.pixel;
    struct host host = {.size = lead + slice * region[2], .box = {NULL, row, slice}};
    host.memory = memset(allocate(host.size), GAP, host.size);
    host.box.start = host.memory + lead;
    host.row_pitch = row == tight && below(2) ? 0 : row;
    if (it.type == CL_MEM_OBJECT_IMAGE1D_ARRAY)
        host.slice_pitch = host.row_pitch;
    else if (it.type != CL_MEM_OBJECT_IMAGE2D && it.type != CL_MEM_OBJECT_IMAGE1D)
        host.slice_pitch = slice == row * region[1] && below(2) ? 0 : slice;
    return host;
}

/* How a command is enqueued: blocking or not, behind a user event or not, with an event or not. */
static struct {
    cl_bool blocking;
    cl_event gate, event;
    bool has_event;
} how;

#define EVENTS !!how.gate, how.gate ? &how.gate : NULL, how.has_event ? &how.event : NULL

static void choose_manner(bool may_block) {
    how.blocking = may_block && below(3) == 0;
    how.gate = !how.blocking && below(2) ? new_gate() : NULL;
    how.has_event = below(2);
}

static cl_ulong time_of(cl_profiling_info name) {
    cl_ulong time;
    CHECK(clGetEventProfilingInfo(how.event, name, sizeof time, &time, NULL));
    return time;
}

static void complete(cl_command_type expected) {
    if (how.gate) {
        HOLD(!how.has_event || status_of(how.event) > CL_COMPLETE, "it ran ahead of its gate");
        open_gate(how.gate);
    }
    /* A blocking write may return before it is complete, which matters out of order. */
    bool is_write = expected == CL_COMMAND_WRITE_IMAGE || expected == CL_COMMAND_WRITE_BUFFER_RECT;
    if (!how.blocking || is_write)
        CHECK(how.has_event ? clWaitForEvents(1, &how.event) : clFinish(queue));
    if (!how.has_event)
        return;
    cl_command_type type;
    CHECK(clGetEventInfo(how.event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    HOLD(type == expected, "its event is of another type");
    EXPECT(CL_COMPLETE, poll_event(how.event));
    HOLD(time_of(CL_PROFILING_COMMAND_START) <= time_of(CL_PROFILING_COMMAND_END), "bad times");
    CHECK(clReleaseEvent(how.event));
}

static void transfer(bool writes, struct host host) {
    if (it.type != CL_MEM_OBJECT_BUFFER) {
        __typeof__(clEnqueueReadImage) *move =
            writes ? (void *)clEnqueueWriteImage : (void *)clEnqueueReadImage;
        CHECK(move(queue, it.mem, how.blocking, origin, region, host.row_pitch, host.slice_pitch,
                   host.box.start, EVENTS));
        complete(writes ? CL_COMMAND_WRITE_IMAGE : CL_COMMAND_READ_IMAGE);
        return;
    }
    size_t from[3] = {below(2), below(3), below(2)};
    unsigned char *base =
        host.box.start - from[0] - from[1] * host.box.row - from[2] * host.box.slice;
    __typeof__(clEnqueueReadBufferRect) *move =
        writes ? (void *)clEnqueueWriteBufferRect : (void *)clEnqueueReadBufferRect;
    CHECK(move(queue, it.mem, how.blocking, origin, from, region, it.expected.row,
               it.expected.slice, host.row_pitch, host.slice_pitch, base, EVENTS));
    complete(writes ? CL_COMMAND_WRITE_BUFFER_RECT : CL_COMMAND_READ_BUFFER_RECT);
}

static void write_region(void) {
    struct host host = new_host(it.type != CL_MEM_OBJECT_BUFFER);
    scribble(host.box);
    choose_manner(true);
    cl_mem source = NULL;
    cl_event filled = NULL;
    /* An earlier command brings the bytes. */
    if (how.gate && below(2) && (has_barriers || queue == queues[0])) {
        source = CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, host.size, host.memory);
        memset(host.memory, 0, host.size);
        CHECK(clEnqueueReadBuffer(queue, source, CL_FALSE, 0, host.size, host.memory, 1, &how.gate,
                                  &filled));
        CHECK(clEnqueueBarrierWithWaitList(queue, 1, &filled, NULL));
    }
    transfer(true, host);
    if (source) {
        CHECK(clReleaseEvent(filled));
        CHECK(clReleaseMemObject(source));
    }
    free(host.memory);
}

static void read_region(void) {
    struct host host = new_host(it.type != CL_MEM_OBJECT_BUFFER);
    choose_manner(true);
    transfer(false, host);
    require_region(host.box, "a read gave wrong bytes");
    for (size_t i = 0; i < region[1] * region[2]; i++)
        memset(row_of(host.box, i), GAP, region[0] * it.pixel);
    for (size_t i = 0; i < host.size; i++)
        HOLD(host.memory[i] == GAP, "a read wrote between the rows");
    free(host.memory);
}

static cl_ulong mem_info(cl_mem_info name) {
    cl_ulong value = 0;
    CHECK(clGetMemObjectInfo(it.mem, name, sizeof value, &value, NULL));
    return value;
}

static void map_region(void) {
    cl_map_flags flags = (cl_map_flags[]){CL_MAP_READ, CL_MAP_WRITE, CL_MAP_READ | CL_MAP_WRITE,
                                          CL_MAP_WRITE_INVALIDATE_REGION}[below(4)];
    struct box box;
    choose_manner(true);
    box.start = CREATE(clEnqueueMapImage, queue, it.mem, how.blocking, flags, origin, region,
                       &box.row, &box.slice, EVENTS);
    complete(CL_COMMAND_MAP_IMAGE);
    if (it.type == CL_MEM_OBJECT_IMAGE1D_ARRAY)
        box.row = box.slice;
    if (it.size[1] * it.size[2] > 1) { /* Else it is the driver's own map, and some fail these. */
        HOLD(!it.used.start || box.start == at_origin(it.used).start, "the map is elsewhere");
        HOLD(mem_info(CL_MEM_MAP_COUNT) == 1, "the map is not counted");
    }
    if (flags != CL_MAP_WRITE_INVALIDATE_REGION)
        require_region(box, "a map gave wrong bytes");
    if (flags != CL_MAP_READ)
        scribble(box);
    choose_manner(false);
    CHECK(clEnqueueUnmapMemObject(queue, it.mem, box.start, EVENTS));
    complete(CL_COMMAND_UNMAP_MEM_OBJECT);
}

/* Looks by a route with no pitch, so that a wrong write and a wrong read cannot cancel out. */
static void require_content(void) {
    choose_region(true);
    struct box actual = {allocate(it.bytes), it.expected.row, it.expected.slice};
    cl_mem flat = CREATE(clCreateBuffer, context, 0, it.bytes, NULL);
    CHECK(it.type == CL_MEM_OBJECT_BUFFER
              ? clEnqueueCopyBuffer(queue, it.mem, flat, 0, 0, it.bytes, 0, NULL, NULL)
              : clEnqueueCopyImageToBuffer(queue, it.mem, flat, origin, region, 0, 0, NULL, NULL));
    CHECK(clFinish(queue));
    CHECK(clEnqueueReadBuffer(queue, flat, CL_TRUE, 0, it.bytes, actual.start, 0, NULL, NULL));
    require_region(actual, "the object holds wrong bytes");
    CHECK(clReleaseMemObject(flat));
    free(actual.start);
}

/* Gives the host memory that the image was made from. */
static void *create_image(cl_image_format format) {
    struct host host = new_host(false);
    scribble(host.box);
    cl_mem_flags flags =
        CL_MEM_READ_WRITE | (below(3) ? CL_MEM_COPY_HOST_PTR : CL_MEM_USE_HOST_PTR);
    const size_t *size = it.size;
    cl_image_desc desc = {it.type, size[0], size[1], size[2],
                          it.type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? size[1] : size[2],
                          host.row_pitch, .image_slice_pitch = host.slice_pitch};
    if (it.type == CL_MEM_OBJECT_IMAGE2D && below(2))
        it.mem = CREATE(clCreateImage2D, context, flags, &format, size[0], size[1], host.row_pitch,
                        host.box.start);
    else if (it.type == CL_MEM_OBJECT_IMAGE3D && below(2))
        it.mem = CREATE(clCreateImage3D, context, flags, &format, size[0], size[1], size[2],
                        host.row_pitch, host.slice_pitch, host.box.start);
    else
        it.mem = CREATE(clCreateImage, context, flags, &format, &desc, host.box.start);
    if (flags & CL_MEM_USE_HOST_PTR) {
        it.used = host.box;
        HOLD(mem_info(CL_MEM_HOST_PTR) == (size_t)host.box.start, "it has another host pointer");
    } else {
        memset(host.memory, 0, host.size);
    }
    HOLD(mem_info(CL_MEM_FLAGS) == flags, "it has other flags");
    return host.memory;
}

/* Any that the device has; a small image tells the size of its pixels. */
static cl_image_format choose_format(void) {
    cl_image_format formats[512];
    cl_uint count;
    CHECK(clGetSupportedImageFormats(context, CL_MEM_READ_WRITE, it.type, 512, formats, &count));
    REQUIRE(count > 0 && count <= 512, "the device has %u formats of type %#x", count, it.type);
    cl_image_format format = formats[below(count)];
    cl_image_desc desc = {it.type, 2, 2, 2, .image_array_size = 2};
    cl_mem sample = CREATE(clCreateImage, context, CL_MEM_READ_WRITE, &format, &desc, NULL);
    CHECK(clGetImageInfo(sample, CL_IMAGE_ELEMENT_SIZE, sizeof it.pixel, &it.pixel, NULL));
    CHECK(clReleaseMemObject(sample));
    return format;
}

static void try_object(void) {
    static const struct {
        cl_mem_object_type type;
        int axes;
    } kinds[] = {{CL_MEM_OBJECT_BUFFER, 3},        {CL_MEM_OBJECT_BUFFER, 2},
                 {CL_MEM_OBJECT_IMAGE1D, 1},       {CL_MEM_OBJECT_IMAGE1D_ARRAY, 2},
                 {CL_MEM_OBJECT_IMAGE2D, 2},       {CL_MEM_OBJECT_IMAGE2D, 2},
                 {CL_MEM_OBJECT_IMAGE2D_ARRAY, 3}, {CL_MEM_OBJECT_IMAGE3D, 3}};
    size_t kind = below(sizeof kinds / sizeof *kinds);
    it = (__typeof__(it)){.type = kinds[kind].type, .pixel = 1};
    it.size[0] = 1 + below(below(8) ? 40 : 300);
    it.size[1] = kinds[kind].axes > 1 ? 1 + below(20) : 1;
    it.size[2] = kinds[kind].axes > 2 ? 2 + below(4) : 1;
    if (it.type == CL_MEM_OBJECT_IMAGE2D && below(8) == 0) { /* Large ones take another route. */
        it.size[0] += 200;
        it.size[1] += 150;
    }
    bool is_image = it.type != CL_MEM_OBJECT_BUFFER;
    cl_image_format format = is_image ? choose_format() : (cl_image_format){0};
    size_t row = it.size[0] * it.pixel;
    it.bytes = row * it.size[1] * it.size[2];
    it.expected = (struct box){allocate(it.bytes), row, row * it.size[1]};

    choose_region(true);
    void *made_from = NULL;
    if (is_image) {
        made_from = create_image(format);
    } else {
        scribble((struct box){made_from = allocate(it.bytes), row, it.expected.slice});
        it.mem = CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, it.bytes, made_from);
    }
    require_content();
    for (int step = 0; step < STEPS; step++) {
        choose_region(below(4) == 0);
        (void (*[])(void)){write_region, read_region, map_region}[below(is_image ? 3 : 2)]();
    }
    require_content();
    CHECK(clReleaseMemObject(it.mem));
    free(made_from);
    free(it.expected.start);
}

int main(int argc, char **argv) {
    state = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    int objects = argc > 2 ? atoi(argv[2]) : 300;
    has_barriers = argc <= 3;
    find_and_name_device();
    context = CREATE(clCreateContext, NULL, 1, &device, NULL, NULL);
    cl_command_queue_properties offered;
    CHECK(clGetDeviceInfo(device, CL_DEVICE_QUEUE_PROPERTIES, sizeof offered, &offered, NULL));
    queues[0] = new_queue(CL_QUEUE_PROFILING_ENABLE);
    queues[1] =
        new_queue(CL_QUEUE_PROFILING_ENABLE | (offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
    for (number = 0; number < objects; number++) {
        queue = queues[below(2)];
        try_object();
    }
    CHECK(clReleaseCommandQueue(queues[queue == queues[0]]));
    tear_down();
    printf("%d objects came back exact\n", objects);
}
