/* Steps that make and release contexts, queues, samplers, sub-devices and pipes. */
#include "generator.h"

static void CL_CALLBACK ignore_message(const char *text, const void *data, size_t size,
                                       void *user_data) {
    (void)text, (void)data, (void)size, (void)user_data;
}

static void CL_CALLBACK context_gone(cl_context gone, void *user_data) {
    (void)user_data;
    REQUIRE(gone);
}

cl_context new_context(cl_device_id id) {
    cl_context_properties properties[5] = {CL_CONTEXT_PLATFORM,
                                           (cl_context_properties)device.platform};
    bool notifies = is_enabled("callbacks") && maybe();
    /* Intel's GPU driver then gives its hints to the callback. */
    if (notifies && has_extension("cl_intel_driver_diagnostics")) {
        properties[2] = CL_CONTEXT_SHOW_DIAGNOSTICS_INTEL;
        properties[3] = CL_CONTEXT_DIAGNOSTICS_LEVEL_ALL_INTEL;
    }
    void *user_data = notifies ? OR_NULL(&device) : NULL;
    cl_context made_context;
    if (id == device.id && maybe()) {
        cl_device_type type;
        CHECK(clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL));
        made_context = CREATE(clCreateContextFromType,
                              has_defect(NEEDS_PLATFORM) ? properties : OR_NULL(properties), type,
                              notifies ? ignore_message : NULL, user_data);
    } else {
        made_context = CREATE(clCreateContext, OR_NULL(properties), 1, &id,
                              notifies ? ignore_message : NULL, user_data);
    }
    if (device.version >= 300 && is_enabled("callbacks") && maybe())
        CHECK(clSetContextDestructorCallback(made_context, context_gone, OR_NULL(&device)));
    return made_context;
}

static cl_command_queue create_queue(cl_context in, cl_device_id id,
                                     cl_command_queue_properties properties) {
    const cl_queue_properties list[] = {CL_QUEUE_PROPERTIES, properties, 0};
    const cl_queue_properties *given = properties ? list : OR_NULL(list);
    if (has_extension("cl_khr_create_command_queue") && one_in(3))
        return CREATE(EXTENSION(clCreateCommandQueueWithPropertiesKHR), in, id, given);
    if (device.version >= 200 && maybe())
        return CREATE(clCreateCommandQueueWithProperties, in, id, given);
    return CREATE(clCreateCommandQueue, in, id, properties);
}

Queue *new_queue(void) {
    /* Never freed, since its commands may outlive it. */
    Queue *queue = calloc(1, sizeof *queue);
    REQUIRE(queue);
    if (maybe())
        queue->properties |= CL_QUEUE_PROFILING_ENABLE;
    if (is_enabled("out-of-order") && maybe())
        queue->properties |= CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    queue->handle = create_queue(context, device.id, queue->properties);
    return queue;
}

void replace_queue(void) {
    Queue **place = &ONE_OF(me->queues);
    release_queue(*place);
    *place = new_queue();
}

cl_sampler new_sampler(void) {
    const cl_sampler_properties properties[] = {CL_SAMPLER_NORMALIZED_COORDS, CL_FALSE, 0};
    if (device.version >= 200 && maybe())
        return CREATE(clCreateSamplerWithProperties, context, properties);
    return CREATE(clCreateSampler, context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST);
}

/* A context lives until its objects are gone, so they are released in either order. */
static void round_trip_in_new_context(cl_device_id id) {
    cl_context other = new_context(id);
    cl_command_queue queue = create_queue(other, id, 0);
    char *bytes = random_bytes(BLOCK);
    cl_mem buffer = CREATE(clCreateBuffer, other, CL_MEM_COPY_HOST_PTR, BLOCK, bytes);
    /* Some drivers tell the context's callback why they refuse a call. */
    if (maybe())
        REQUIRE(!clCreateBuffer(other, CL_MEM_READ_WRITE, 0, NULL, error_place()));
    bool is_released_first = maybe();
    if (is_released_first)
        CHECK(clReleaseContext(other));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BLOCK, bytes, 0, NULL, NULL));
    digest_data(bytes, BLOCK);
    free(bytes);
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseCommandQueue(queue));
    if (!is_released_first)
        CHECK(clReleaseContext(other));
}

void use_other_context(void) {
    round_trip_in_new_context(device.id);
}

void use_sub_devices(void) {
    const cl_device_partition_property one_unit[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1,
                                                     CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
    cl_device_id part;
    cl_uint count;
    CHECK(clCreateSubDevices(device.id, one_unit, 0, NULL, &count));
    CHECK(clCreateSubDevices(device.id, one_unit, 1, &part, OR_NULL(&count)));
    CHECK(clRetainDevice(part));
    round_trip_in_new_context(part);
    CHECK(clReleaseDevice(part));
    if (!has_defect(QUEUES_DO_NOT_KEEP_DEVICE))
        CHECK(clReleaseDevice(part));
}

#define RETAIN_AND_RELEASE(kind, handle)                                                           \
    do {                                                                                           \
        __auto_type object = handle;                                                               \
        CHECK(clRetain##kind(object));                                                             \
        CHECK(clRelease##kind(object));                                                            \
    } while (0)

void retain_and_release(void) {
    RETAIN_AND_RELEASE(Kernel, ONE_OF(me->kernels));
    RETAIN_AND_RELEASE(Program, program_of_kernels());
    RETAIN_AND_RELEASE(Device, device.id);
    RETAIN_AND_RELEASE(Context, context);
    RETAIN_AND_RELEASE(MemObject, any_memory(BUFFER, NULL)->mem);
    /* Releasing a queue flushes it. */
    if (has_defect(FLUSH_BLOCKS))
        open_gates();
    RETAIN_AND_RELEASE(CommandQueue, any_queue()->handle);
    cl_sampler sampler = new_sampler();
    RETAIN_AND_RELEASE(Sampler, sampler);
    CHECK(clReleaseSampler(sampler));
}

/* OpenCL 1.0's way, which later platforms may refuse. It changes nothing here. */
void set_queue_property(void) {
    Queue *queue = any_queue();
    cl_command_queue_properties old;
    await_everything();
    digest_number(clSetCommandQueueProperty(queue->handle, CL_QUEUE_PROFILING_ENABLE,
                                            !!(queue->properties & CL_QUEUE_PROFILING_ENABLE),
                                            OR_NULL(&old)));
}

void use_pipe(void) {
    cl_mem pipe = CREATE(clCreatePipe, context, CL_MEM_READ_WRITE, 4, 16, NULL);
    cl_uint packets = 0;
    size_t size = 0;
    CHECK(clGetPipeInfo(pipe, CL_PIPE_MAX_PACKETS, sizeof packets, OR_NULL(&packets),
                        OR_NULL(&size)));
    digest_number(packets + size);
    CHECK(clReleaseMemObject(pipe));
}
