/* Records a command buffer, and runs it. Its functions changed between revisions of the extension,
 * and the headers know only one, so they are called untyped. */
#include "generator.h"

enum { SIMULTANEOUS_USE = 1 << 0, CAN_USE_SIMULTANEOUSLY = 1 << 2 };

typedef struct {
    void *buffer;
    cl_version revision;
    bool is_in_order;
    /* The sync point of the last command, if it has one. */
    cl_uint point, wait_count, wait_for;
    cl_uint *point_place;
    Memory *first, *second, *picture, *other_picture, *svm;
} Recording;

/* An out-of-order queue needs sync points between the commands, and an in-order one may have them.
 */
static void chain(Recording *r) {
    r->wait_for = r->point;
    r->wait_count = r->point_place && (!r->is_in_order || maybe());
    r->point_place = r->is_in_order ? OR_NULL(&r->point) : &r->point;
}

#define SYNC(r) (r)->wait_count, (r)->wait_count ? &(r)->wait_for : NULL, (r)->point_place, NULL

#define RECORD(r, function, ...)                                                                   \
    do {                                                                                           \
        chain(r);                                                                                  \
        if ((r)->revision >= CL_MAKE_VERSION(0, 9, 5))                                             \
            CHECK(UNTYPED(function)((r)->buffer, NULL, NULL, ##__VA_ARGS__, SYNC(r)));             \
        else                                                                                       \
            CHECK(UNTYPED(function)((r)->buffer, NULL, ##__VA_ARGS__, SYNC(r)));                   \
    } while (0)

static const size_t ZERO = 0, CORNER[3] = {0}, TILE[3] = {8, 8, 1};

static void record_on_buffers(Recording *r) {
    cl_uint pattern = pick(UINT32_MAX);
    Rect region = any_rect_region(), from = place_rect(region), to = place_rect(region);
    size_t way = pick(4), size = 16 * (1 + pick(BLOCK / 16));
    size_t source = any_offset(r->first, size), target = any_offset(r->second, size);
    if (way == 0)
        RECORD(r, clCommandFillBufferKHR, r->first->mem, &pattern, sizeof pattern, source, size);
    else if (way == 1)
        RECORD(r, clCommandCopyBufferKHR, r->first->mem, r->second->mem, source, target, size);
    else if (way == 2 && can_copy_rect(r->first, r->second))
        RECORD(r, clCommandCopyBufferRectKHR, r->first->mem, r->second->mem, from.origin, to.origin,
               region.region, from.row_pitch, from.slice_pitch, to.row_pitch, to.slice_pitch);
    else
        RECORD(r, clCommandBarrierWithWaitListKHR);
}

static void record_on_images(Recording *r) {
    const cl_uint colour[4] = {pick(256), pick(256), pick(256), pick(256)};
    Rect rect = any_image_rect(r->picture);
    size_t way = pick(can_copy_rect(r->first, r->second) ? 4 : 2);
    if (way == 0)
        RECORD(r, clCommandFillImageKHR, r->picture->mem, colour, rect.origin, rect.region);
    else if (way == 1)
        RECORD(r, clCommandCopyImageKHR, r->picture->mem, r->other_picture->mem, rect.origin,
               CORNER, rect.region);
    else if (way == 2)
        RECORD(r, clCommandCopyBufferToImageKHR, r->first->mem, r->picture->mem, ZERO, CORNER,
               TILE);
    else
        RECORD(r, clCommandCopyImageToBufferKHR, r->other_picture->mem, r->second->mem, CORNER,
               TILE, ZERO);
}

static void record_on_svm(Recording *r) {
    cl_uint pattern = pick(UINT32_MAX);
    const size_t half = BLOCK / 2;
    if (maybe())
        RECORD(r, clCommandSVMMemFillKHR, r->svm->pointer, &pattern, sizeof pattern, half);
    else
        RECORD(r, clCommandSVMMemcpyKHR, r->svm->pointer + half, r->svm->pointer, half);
}

static void record_launch(Recording *r) {
    /* PoCL 7 refuses an empty list. */
    const cl_properties none[] = {0},
                        *properties = r->revision < CL_MAKE_VERSION(0, 9, 5) ? none : NULL;
    const size_t offset = 64, global = 64, local = 16;
    cl_kernel kernel = me->kernels[SCRAMBLE];
    bool may_vary = !has_defect(TAKES_RECORDED_ARGUMENTS_LATE);
    set_memory_argument(kernel, 0, may_vary && maybe() ? r->second : r->first);
    set_number_argument(kernel, 1, pick(1000));
    chain(r);
    CHECK(UNTYPED(clCommandNDRangeKernelKHR)(r->buffer, NULL, OR_NULL(properties), kernel, 1,
                                             OR_NULL(&offset), &global, OR_NULL(&local), SYNC(r)));
}

static void record(Recording *r) {
    for (size_t commands = 1 + pick(6); commands > 0; commands--) {
        size_t way = pick(5);
        if (way == 0)
            record_launch(r);
        else if (way <= 2 && r->picture)
            record_on_images(r);
        else if (way == 3 && r->svm)
            record_on_svm(r);
        else
            record_on_buffers(r);
    }
    CHECK(UNTYPED(clFinalizeCommandBufferKHR)(r->buffer));
}

/* Without it, PoCL may refuse a second run for a moment after the first is complete. */
static bool allows_simultaneous_use(void) {
    cl_bitfield capabilities;
    CHECK(clGetDeviceInfo(device.id, CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR, sizeof capabilities,
                          &capabilities, NULL));
    return capabilities & CAN_USE_SIMULTANEOUSLY;
}

void run_command_buffer(void) {
    Queue *queue = any_queue();
    Recording r = {.revision = extension_version("cl_khr_command_buffer"),
                   .is_in_order = !(queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)};
    r.first = any_memory(BUFFER, NULL);
    r.second = any_memory(BUFFER, r.first);
    if (is_enabled("images") && maybe()) {
        Shape shape = {CL_MEM_OBJECT_IMAGE2D, {CL_RGBA, CL_UNSIGNED_INT8}, 4, {12, 10, 1}};
        r.picture = new_image_like(&shape);
        r.other_picture = new_image_like(&shape);
    }
    if (is_enabled("svm") && r.revision >= CL_MAKE_VERSION(0, 9, 4))
        r.svm = any_memory(SVM, NULL);

    bool runs_twice = allows_simultaneous_use() && maybe();
    const cl_properties flags[] = {CL_COMMAND_BUFFER_FLAGS_KHR, runs_twice ? SIMULTANEOUS_USE : 0,
                                   0};
    r.buffer = CREATE(EXTENSION(clCreateCommandBufferKHR), 1, &queue->handle,
                      runs_twice ? flags : OR_NULL(flags));
    record(&r);

    cl_uint queues = 0;
    size_t size = 0;
    CHECK(UNTYPED(clRetainCommandBufferKHR)(r.buffer));
    CHECK(UNTYPED(clGetCommandBufferInfoKHR)(r.buffer, CL_COMMAND_BUFFER_NUM_QUEUES_KHR,
                                             sizeof queues, OR_NULL(&queues), OR_NULL(&size)));
    CHECK(UNTYPED(clReleaseCommandBufferKHR)(r.buffer));
    digest_number(queues + size);

    const Use uses[MAX_USES] = {WRITES(r.first), WRITES(r.second), WRITES(r.picture),
                                WRITES(r.other_picture), WRITES(r.svm)};
    for (size_t runs = runs_twice ? 2 : 1; runs > 0; runs--) {
        cl_command_queue *given = OR_NULL(&queue->handle);
        Command *command = begin_on(queue, uses);
        CHECK(UNTYPED(clEnqueueCommandBufferKHR)(given ? 1 : 0, given, r.buffer, EVENTS(command)));
        end(command);
    }
    CHECK(UNTYPED(clReleaseCommandBufferKHR)(r.buffer));
}

/* From cl_khr_command_buffer_mutable_dispatch, as of revision 0.9.2. */
enum { MUTABLE = 1 << 1, GLOBAL_SIZE = 1 << 1, ARGUMENTS = 1 << 3 };
enum { COMMAND_TYPE = 0x12ad, MUTABLE_CAPABILITIES = 0x12b0, UPDATABLE_FIELDS = 0x12b1 };

typedef struct {
    cl_uint index;
    size_t size;
    const void *value;
} Argument;

typedef struct {
    void *command;
    cl_uint argument_count, svm_count, exec_info_count, dimensions;
    const Argument *arguments;
    const void *svm, *exec_info, *offset, *global, *local;
} Update;

static void run_and_await(void *buffer, Queue *queue, Memory *memory) {
    Command *command = begin_on(queue, (Use[MAX_USES]){WRITES(memory)});
    CHECK(UNTYPED(clEnqueueCommandBufferKHR)(0, NULL, buffer, EVENTS(command)));
    end_and_await(command);
}

/* A recorded launch gets other arguments or another size before it runs. */
void update_command_buffer(void) {
    const cl_properties flags[] = {CL_COMMAND_BUFFER_FLAGS_KHR, MUTABLE, 0};
    cl_bitfield updatable;
    CHECK(clGetDeviceInfo(device.id, MUTABLE_CAPABILITIES, sizeof updatable, &updatable, NULL));
    const cl_properties fields[] = {UPDATABLE_FIELDS, updatable, 0};
    Queue *queue = any_queue();
    Memory *recorded = any_memory(BUFFER, NULL), *used = any_memory(BUFFER, recorded);
    cl_kernel kernel = CREATE(clCreateKernel, program_of_kernels(), "scramble");
    set_memory_argument(kernel, 0, recorded);
    set_number_argument(kernel, 1, 0);

    void *buffer = CREATE(EXTENSION(clCreateCommandBufferKHR), 1, &queue->handle, flags), *launch;
    CHECK(UNTYPED(clCommandNDRangeKernelKHR)(buffer, NULL, fields, kernel, 1, NULL, &(size_t){64},
                                             &(size_t){16}, 0, NULL, NULL, &launch));
    CHECK(UNTYPED(clFinalizeCommandBufferKHR)(buffer));
    cl_command_type type;
    size_t size;
    digest_number(UNTYPED(clGetMutableCommandInfoKHR)(launch, COMMAND_TYPE, sizeof type,
                                                      OR_NULL(&type), OR_NULL(&size)));

    cl_uint key = pick(1000), dispatch = 0;
    const Argument arguments[] = {{0, sizeof(cl_mem), &used->mem}, {1, sizeof key, &key}};
    const size_t global = 128;
    Update update = {.command = launch}, *updates = &update;
    if (updatable & ARGUMENTS) {
        update.argument_count = 2;
        update.arguments = arguments;
    }
    if (updatable & GLOBAL_SIZE) {
        update.dimensions = 1;
        update.global = &global;
    }
    CHECK(UNTYPED(clUpdateMutableCommandsKHR)(buffer, 1, &dispatch, &updates));
    run_and_await(buffer, queue, updatable & ARGUMENTS ? used : recorded);
    CHECK(UNTYPED(clReleaseCommandBufferKHR)(buffer));
    CHECK(clReleaseKernel(kernel));
}

/* A copy of a command buffer runs in its place. */
void remap_command_buffer(void) {
    Queue *queue = any_queue();
    Recording r = {.revision = extension_version("cl_khr_command_buffer")};
    r.first = any_memory(BUFFER, NULL);
    r.buffer = CREATE(EXTENSION(clCreateCommandBufferKHR), 1, &queue->handle, NULL);
    cl_uint pattern = pick(UINT32_MAX);
    RECORD(&r, clCommandFillBufferKHR, r.first->mem, &pattern, sizeof pattern, ZERO, (size_t)BLOCK);
    CHECK(UNTYPED(clFinalizeCommandBufferKHR)(r.buffer));

    void *(*remap)() = look_up("clRemapCommandBufferKHR");
    void *copy = CREATE(remap, r.buffer, CL_FALSE, 1, &queue->handle, 0, NULL, NULL);
    run_and_await(copy, queue, r.first);
    CHECK(UNTYPED(clReleaseCommandBufferKHR)(copy));
    CHECK(UNTYPED(clReleaseCommandBufferKHR)(r.buffer));
}
