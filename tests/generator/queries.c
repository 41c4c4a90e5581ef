/* Queries. An answer that is the same on every run goes into the digest, so a change shows. */
#include "generator.h"

/* Asks for the size, the value or both, as programs do. */
#define QUERY(is_steady, function, ...)                                                            \
    do {                                                                                           \
        char value[16384] = {0};                                                                   \
        size_t size = sizeof value, way = pick(3);                                                 \
        if (way == 0)                                                                              \
            CHECK(function(__VA_ARGS__, 0, NULL, &size));                                          \
        CHECK(function(__VA_ARGS__, size, value, way == 1 ? &size : NULL));                        \
        if (is_steady)                                                                             \
            digest(value, size);                                                                   \
    } while (0)

#define STEADY(...) QUERY(true, __VA_ARGS__)
#define VARYING(...) QUERY(false, __VA_ARGS__)

static void read_timers(void) {
    cl_ulong device_time, host_time;
    digest_number(clGetHostTimer(device.id, &host_time));
    digest_number(clGetDeviceAndHostTimer(device.id, &device_time, &host_time));
}

void query_platform(void) {
    cl_uint count;
    cl_platform_id platforms[16];
    cl_device_id devices[16];
    CHECK(clGetPlatformIDs(0, NULL, &count));
    digest_number(count);
    CHECK(clGetPlatformIDs(16, platforms, OR_NULL(&count)));
    CHECK(clGetDeviceIDs(device.platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count));
    digest_number(count);
    CHECK(clGetDeviceIDs(device.platform, CL_DEVICE_TYPE_ALL, 16, devices, OR_NULL(&count)));
    STEADY(clGetPlatformInfo, device.platform, CL_PLATFORM_EXTENSIONS);
    STEADY(clGetDeviceInfo, device.id, CL_DEVICE_EXTENSIONS);
    STEADY(clGetDeviceInfo, device.id, CL_DEVICE_MAX_WORK_ITEM_SIZES);
    if (device.has_timers)
        read_timers();
}

void query_objects(void) {
    STEADY(clGetContextInfo, context, CL_CONTEXT_NUM_DEVICES);
    VARYING(clGetContextInfo, context, CL_CONTEXT_DEVICES);
    cl_command_queue queue = any_queue()->handle;
    STEADY(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
    VARYING(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);

    cl_mem buffer = any_memory(BUFFER, NULL)->mem;
    STEADY(clGetMemObjectInfo, buffer, CL_MEM_SIZE);
    cl_mem_flags flags;
    CHECK(clGetMemObjectInfo(buffer, CL_MEM_FLAGS, sizeof flags, &flags, NULL));
    /* It is the default, which PoCL reports only where there is no other flag. */
    digest_number(flags | CL_MEM_READ_WRITE);
    STEADY(clGetMemObjectInfo, buffer, CL_MEM_OFFSET);
    VARYING(clGetMemObjectInfo, buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
    VARYING(clGetMemObjectInfo, buffer, CL_MEM_HOST_PTR);
    if (is_enabled("images")) {
        cl_mem image = any_memory(IMAGE, NULL)->mem;
        STEADY(clGetImageInfo, image, CL_IMAGE_FORMAT);
        STEADY(clGetImageInfo, image, CL_IMAGE_ROW_PITCH);
    }
    cl_sampler sampler = new_sampler();
    STEADY(clGetSamplerInfo, sampler, CL_SAMPLER_REFERENCE_COUNT);
    CHECK(clReleaseSampler(sampler));
}

static void query_sub_groups(cl_kernel kernel) {
    const size_t local = 16;
    STEADY(clGetKernelSubGroupInfo, kernel, optional_device(),
           CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, sizeof local, &local);
    STEADY(clGetKernelSubGroupInfo, kernel, device.id, CL_KERNEL_MAX_NUM_SUB_GROUPS, 0, NULL);
    if (has_extension("cl_khr_subgroups") || has_extension("cl_intel_subgroups"))
        STEADY(EXTENSION(clGetKernelSubGroupInfoKHR), kernel, optional_device(),
               CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, sizeof local, &local);
}

void query_kernel(void) {
    cl_kernel kernel = me->kernels[SCRAMBLE];
    STEADY(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS);
    STEADY(clGetKernelWorkGroupInfo, kernel, optional_device(), CL_KERNEL_WORK_GROUP_SIZE);
    /* Without -cl-kernel-arg-info a driver may refuse this, and must do so with cltap too. */
    char name[64] = "";
    size_t size = 0;
    digest_number(clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_NAME, sizeof name, OR_NULL(name),
                                     OR_NULL(&size)));
    digest(name, sizeof name);
    if (device.has_sub_groups)
        query_sub_groups(kernel);
    if (has_extension("cl_khr_suggested_local_work_size")) {
        size_t offset = 0, global = 64, local;
        set_memory_argument(kernel, 0, any_memory(BUFFER, NULL));
        set_number_argument(kernel, 1, 0);
        CHECK(EXTENSION(clGetKernelSuggestedLocalWorkSizeKHR)(any_queue()->handle, kernel, 1,
                                                              OR_NULL(&offset), &global, &local));
        digest_number(local);
    }
}

void query_program(cl_program program) {
    STEADY(clGetProgramInfo, program, CL_PROGRAM_NUM_KERNELS);
    STEADY(clGetProgramBuildInfo, program, device.id, CL_PROGRAM_BUILD_STATUS);
    VARYING(clGetProgramBuildInfo, program, device.id, CL_PROGRAM_BUILD_LOG);
    /* Only a hint: a later build loads the compiler again. */
    if (maybe())
        CHECK(clUnloadPlatformCompiler(device.platform));
    else
        CHECK(clUnloadCompiler());
}

/* Of a complete command. */
void query_event(cl_event event) {
    STEADY(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE);
    VARYING(clGetEventInfo, event, CL_EVENT_CONTEXT);
    /* Refused where the queue does not profile. */
    cl_ulong time;
    size_t size;
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof time, OR_NULL(&time),
                            OR_NULL(&size));
}

static void CL_CALLBACK program_gone(cl_program program, void *user_data) {
    (void)program, (void)user_data;
}

/* OpenCL 3.0 lets a program call what the device lacks, and promises an error code. */
void probe_absent_features(void) {
    digest_number(
        clSetProgramReleaseCallback(program_of_kernels(), program_gone, OR_NULL(&device)));
    digest_number(clSetDefaultDeviceCommandQueue(context, device.id, any_queue()->handle));
    if (!device.has_pipes) {
        cl_uint packets;
        size_t size;
        REQUIRE(!clCreatePipe(context, CL_MEM_READ_WRITE, 4, 16, NULL, error_place()));
        digest_number(clGetPipeInfo(constants, CL_PIPE_MAX_PACKETS, sizeof packets,
                                    OR_NULL(&packets), OR_NULL(&size)));
    }
}
