/* Finds the first device, and what it can do. */
#include "generator.h"

Device device;
cl_context context;

static char extensions[16384];

/* By a part of the platform's name or version. */
static const struct {
    const char *platform;
    Defect defects;
} KNOWN_DEFECTS[] = {
    {"PoCL 3.", NO_SET_QUEUE_PROPERTY | ABORTS_IN_ABSENT_FEATURES | NO_WAIT_FOR_EVENTS_COMMAND |
                    NO_BUFFER_IMAGES | NO_SHAPED_COPY_OF_SUB_BUFFERS | QUEUES_DO_NOT_KEEP_DEVICE |
                    TAKES_RECORDED_ARGUMENTS_LATE},
    {"PoCL 7.", NO_SET_QUEUE_PROPERTY | NO_WAIT_FOR_EVENTS_COMMAND | REFUSES_NULL_DEVICE |
                    QUEUES_DO_NOT_KEEP_DEVICE},
    {"rusticl", NO_SET_QUEUE_PROPERTY | ABORTS_IN_ABSENT_FEATURES | NO_WAIT_FOR_EVENTS_COMMAND |
                    NO_BUFFER_IMAGES | NO_SHAPED_COPY_OF_SUB_BUFFERS | FINISH_RETURNS_EARLY |
                    PROFILES_EARLY | NO_BINARIES | NO_SEPARATE_LINKING |
                    MAPS_WRONG_LAYER},
    {"Oclgrind", FLUSH_BLOCKS | NOT_THREAD_SAFE | IGNORES_NEW_IMAGE_PITCHES | LOSES_LATE_CALLBACKS |
                     NO_OUT_OF_ORDER_BARRIERS | REFUSES_NULL_DEVICE},
    {"NVIDIA", BLOCKING_WRITE_RETURNS_EARLY | NEEDS_PLATFORM | ABORTS_IN_ABSENT_FEATURES |
                   TRANSFERS_OUTLAST_LATER_COMMANDS | TAKES_SOURCE_AT_ENQUEUE | NO_MIGRATION |
                   NO_COPY_BETWEEN_IMAGE_AND_BUFFER | NO_BUFFER_ARGUMENT_AFTER_SVM |
                   IGNORES_NEW_IMAGE_PITCHES | NO_BUFFER_IMAGES | PROFILES_EARLY},
    /* Intel's CPU runtime. */
    {" LINUX", KERNELS_DO_NOT_KEEP_PROGRAM | BLOCKING_WRITE_RETURNS_EARLY},
};

/* The answer stays as it is where the device does not know the question. */
#define ASK(name, answer) clGetDeviceInfo(device.id, name, sizeof(answer), &(answer), NULL)

static void find_defects(void) {
    char name[256], version[1024];
    CHECK(clGetPlatformInfo(device.platform, CL_PLATFORM_NAME, sizeof name, name, NULL));
    CHECK(clGetPlatformInfo(device.platform, CL_PLATFORM_VERSION, sizeof version, version, NULL));
    for (size_t i = 0; i < COUNT(KNOWN_DEFECTS); i++)
        if (strstr(name, KNOWN_DEFECTS[i].platform) || strstr(version, KNOWN_DEFECTS[i].platform))
            device.defects = KNOWN_DEFECTS[i].defects;
}

static void find_later_features(void) {
    char languages[1024] = "";
    cl_uint sub_groups = 0, pipes = 0;
    cl_ulong timer_resolution = 0;
    ASK(CL_DEVICE_SVM_CAPABILITIES, device.svm);
    ASK(CL_DEVICE_IL_VERSION, languages);
    ASK(CL_DEVICE_MAX_NUM_SUB_GROUPS, sub_groups);
    ASK(CL_DEVICE_MAX_PIPE_ARGS, pipes);
    clGetPlatformInfo(device.platform, CL_PLATFORM_HOST_TIMER_RESOLUTION, sizeof timer_resolution,
                      &timer_resolution, NULL);
    device.has_spirv = strstr(languages, "SPIR-V");
    device.has_sub_groups = sub_groups > 0;
    device.has_pipes = pipes > 0;
    device.has_timers = timer_resolution > 0;
}

void find_device(void) {
    CHECK(clGetPlatformIDs(1, &device.platform, NULL));
    CHECK(clGetDeviceIDs(device.platform, CL_DEVICE_TYPE_ALL, 1, &device.id, NULL));
    find_defects();

    char name[1024], version[1024], built_in[4096] = "";
    cl_uint alignment_bits, sub_devices = 0;
    cl_device_exec_capabilities execution;
    CHECK(ASK(CL_DEVICE_NAME, name));
    CHECK(ASK(CL_DEVICE_VERSION, version));
    CHECK(ASK(CL_DEVICE_EXTENSIONS, extensions));
    CHECK(ASK(CL_DEVICE_QUEUE_PROPERTIES, device.queue_properties));
    CHECK(ASK(CL_DEVICE_MEM_BASE_ADDR_ALIGN, alignment_bits));
    CHECK(ASK(CL_DEVICE_EXECUTION_CAPABILITIES, execution));
    ASK(CL_DEVICE_BUILT_IN_KERNELS, built_in);
    ASK(CL_DEVICE_PARTITION_MAX_SUB_DEVICES, sub_devices);
    printf("device: %s\n", name);

    int major, minor;
    REQUIRE(sscanf(version, "OpenCL %d.%d", &major, &minor) == 2);
    device.version = major * 100 + minor * 10;
    device.sub_buffer_alignment = alignment_bits / 8 > BLOCK ? alignment_bits / 8 : BLOCK;
    device.has_native_kernels = execution & CL_EXEC_NATIVE_KERNEL;
    device.has_built_in_kernels = built_in[0];
    device.has_sub_devices = sub_devices > 1;
    if (device.version >= 210)
        find_later_features();
}

bool has_extension(const char *name) {
    size_t length = strlen(name);
    for (const char *at = extensions; (at = strstr(at, name)); at += length)
        if (at[length] == ' ' || at[length] == '\0')
            return true;
    return false;
}

cl_version extension_version(const char *name) {
    cl_name_version all[256] = {0};
    CHECK(ASK(CL_DEVICE_EXTENSIONS_WITH_VERSION, all));
    for (size_t i = 0; i < COUNT(all); i++)
        if (strcmp(all[i].name, name) == 0)
            return all[i].version;
    return 0;
}

bool has_defect(Defect defect) {
    return device.defects & defect;
}

cl_device_id optional_device(void) {
    return has_defect(REFUSES_NULL_DEVICE) ? device.id : OR_NULL(device.id);
}

bool is_offered(const char *name) {
    return clGetExtensionFunctionAddressForPlatform(device.platform, name);
}

void *look_up(const char *name) {
    void *function = clGetExtensionFunctionAddressForPlatform(device.platform, name);
    require(function, name, 0, __FILE__, __LINE__);
    return function;
}
