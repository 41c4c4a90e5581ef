/* two_runs MODE LUCK VALUE. LUCK, 1 or 2, stands for what differs between two runs of a
 * deterministic program, and each mode has another sort of it. VALUE is the program's input. */
#include "../common.h"

static int luck;
static cl_int value;

static void fill(cl_mem buffer, cl_int pattern) {
    CHECK(clEnqueueFillBuffer(queue, buffer, &pattern, sizeof pattern, 0, BYTES, 0, NULL, NULL));
}

static void run_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    EXPECT(0, pthread_create(&thread, NULL, work, argument));
    EXPECT(0, pthread_join(thread, NULL));
}

static void *open_first(void *gate) {
    open_gate(gate);
    return NULL;
}

static void CL_CALLBACK open_next(cl_event event, cl_int status, void *gate) {
    (void)event, (void)status;
    open_gate(gate);
}

/* A callback runs inside the call that sets it, or later on the driver's thread. The gate that
 * holds its command back is opened by a thread of its own, so that only timing differs. */
static void callback(void) {
    cl_event first = new_gate(), second = new_gate(), filled;
    cl_mem buffer = new_buffer(0);
    CHECK(clRetainEvent(second));
    CHECK(clEnqueueFillBuffer(queue, buffer, &value, sizeof value, 0, BYTES, 1, &first, &filled));
    CHECK(clFlush(queue));
    if (luck == 1) {
        run_thread(open_first, first);
        poll_event(filled);
    }
    CHECK(clSetEventCallback(filled, CL_COMPLETE, open_next, second));
    if (luck == 2)
        run_thread(open_first, first);
    CHECK(clWaitForEvents(1, &second));
    require_buffer(buffer, value);
}

static atomic_bool is_called;

static void CL_CALLBACK linger(cl_event event, cl_int status, void *unused) {
    (void)event, (void)status, (void)unused;
    is_called = true;
    while (luck == 1)
        sleep_ms(100);
}

/* The process exits while another thread is still in a call, or after that has returned. */
static void straggler(void) {
    cl_event gate = new_gate();
    pthread_t thread;
    CHECK(clSetEventCallback(gate, CL_COMPLETE, linger, NULL));
    EXPECT(0, pthread_create(&thread, NULL, open_first, gate));
    await_flag(&is_called);
    if (luck == 2)
        EXPECT(0, pthread_join(thread, NULL));
    fill(new_buffer(0), value);
}

static void *round_trip(void *content) {
    require_buffer(new_buffer(*(cl_int *)content), *(cl_int *)content);
    return NULL;
}

/* Two threads make the same calls with other data, and either starts first. */
static void threads(void) {
    cl_int contents[2] = {value, 100};
    run_thread(round_trip, &contents[luck - 1]);
    run_thread(round_trip, &contents[2 - luck]);
}

static void *take_tasks(void *count) {
    static cl_int task;
    for (int left = *(int *)count; left > 0; left--)
        round_trip(&(cl_int){value * 10 + task++});
    return NULL;
}

/* Two threads share out four tasks. */
static void pool(void) {
    run_thread(take_tasks, &(int){luck});
    run_thread(take_tasks, &(int){4 - luck});
}

static void polls(void) {
    cl_mem buffer = new_buffer(0);
    cl_event gate = new_gate();
    fill(buffer, value);
    for (int poll = 0; poll < 3 * luck; poll++) {
        status_of(gate);
        CHECK(clFlush(queue));
    }
    open_gate(gate);
    require_buffer(buffer, value);
}

/* A struct with padding, as an argument and in a buffer. */
static void padding(void) {
    struct {
        cl_char small;
        cl_long large;
    } pair;
    memset(&pair, luck, sizeof pair);
    pair.small = 1, pair.large = value;
    cl_kernel kernel = build_kernel(
        "add", "typedef struct { char small; long large; } pair;\n"
               "kernel void add(global int *sums, global const pair *a, pair b) {\n"
               "    sums[get_global_id(0)] = a->small + a->large + b.small + b.large; }");
    cl_mem sums = new_buffer(0);
    cl_mem_flags flags = CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR;
    set_mem_arg(kernel, 0, sums);
    set_mem_arg(kernel, 1, CREATE(clCreateBuffer, context, flags, sizeof pair, &pair));
    CHECK(clSetKernelArg(kernel, 2, sizeof pair, &pair));
    launch(queue, kernel, NULL);
    require_buffer(sums, 2 + 2 * value);
}

/* An allocation that holds a pointer into itself. */
static void pointers(void) {
    /* Moves the allocation, also where addresses are not random. */
    void *volatile spacer = malloc(luck * 20000);
    char **node = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0), *back[2];
    CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, node, sizeof back, 0, NULL, NULL));
    node[0] = (char *)node + 8 * value, node[1] = NULL;
    CHECK(clEnqueueSVMUnmap(queue, node, 0, NULL, NULL));
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, back, node, sizeof back, 0, NULL, NULL));
    printf("%p\n", (void *)back[0]);
    free(spacer);
}

/* A map, a write and a kernel each set a part of a new buffer. MALLOC_PERTURB_ decides the rest. */
static void unset(void) {
    cl_int back[4 * N];
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, sizeof back, NULL);
    cl_int *mapped = CREATE(clEnqueueMapBuffer, queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                            0, sizeof back, 0, NULL, NULL);
    set_all(mapped, value);
    CHECK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof back, back, 0, NULL, NULL));
    back[2 * N] = 7;
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof back, back, 0, NULL, NULL));
    cl_kernel kernel = build_kernel(
        "repeat", "kernel void repeat(global int *data) {\n"
                  "    data[get_global_size(0) + get_global_id(0)] = data[get_global_id(0)]; }");
    set_mem_arg(kernel, 0, buffer);
    launch(queue, kernel, NULL);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof back, back, 0, NULL, NULL));
    require_all(back + N, value);
    printf("%x\n", back[3 * N]);
}

/* A benchmark that never sets its kernel's input, and never reads the output. */
static void garbage(void) {
    cl_kernel kernel = build_kernel(
        "add", "kernel void add(global int *to, global const int *from, int more) {\n"
               "    to[get_global_id(0)] = from[get_global_id(0)] + more; }");
    set_mem_arg(kernel, 0, new_buffer(0));
    set_mem_arg(kernel, 1, CREATE(clCreateBuffer, context, CL_MEM_READ_ONLY, BYTES, NULL));
    CHECK(clSetKernelArg(kernel, 2, sizeof value, &value));
    launch(queue, kernel, NULL);
}

/* The program builds its kernel, or finds the binary in a cache of its own. */
static void cache(void) {
    static unsigned char binary[1 << 20], *place = binary;
    size_t size;
    cl_program program;
    if (luck == 1) {
        CHECK(clGetKernelInfo(build_increment(), CL_KERNEL_PROGRAM, sizeof program, &program, NULL));
        CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
        REQUIRE(size <= sizeof binary, "the binary has %zu bytes", size);
        CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof place, &place, NULL));
        FILE *file = fopen("cache.bin", "wb");
        REQUIRE(file && fwrite(binary, size, 1, file) && !fclose(file), "cannot write the cache");
    } else {
        FILE *file = fopen("cache.bin", "rb");
        REQUIRE(file && (size = fread(binary, 1, sizeof binary, file)), "cannot read the cache");
        program = CREATE(clCreateProgramWithBinary, context, 1, &device, &size,
                         (const unsigned char **)&place, NULL);
        CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    }
    cl_kernel kernel = CREATE(clCreateKernel, program, "increment");
    cl_mem buffer = new_buffer(value);
    set_mem_arg(kernel, 0, buffer);
    launch(queue, kernel, NULL);
    require_buffer(buffer, value + 1);
}

/* The input lies deep in a source, the options name a temporary folder, and nothing is read. */
static void source(void) {
    char text[1024], options[32];
    snprintf(text, sizeof text,
             "/* %300s */\nkernel void set(global int *data) {\n"
             "    data[get_global_id(0)] = %d;\n}", "", value);
    snprintf(options, sizeof options, "-I temporary%d", luck);
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &(const char *){text}, NULL);
    CHECK(clBuildProgram(program, 1, &device, options, NULL, NULL));
    cl_kernel kernel = CREATE(clCreateKernel, program, "set");
    set_mem_arg(kernel, 0, new_buffer(0));
    launch(queue, kernel, NULL);
}

/* The input picks a buffer. A 2D image's description has sizes that nothing reads. */
static void objects(void) {
    cl_mem buffers[2] = {new_buffer(0), new_buffer(0)};
    cl_image_desc description = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 4,
                                 .image_height = 4, .image_depth = luck, .image_array_size = luck};
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    CREATE(clCreateImage, context, CL_MEM_READ_WRITE, &format, &description, NULL);
    fill(buffers[value % 2], 1);
}

/* The input is sent and never used, so nothing shows that it has no effect. */
static void unused(void) {
    new_buffer(value);
    require_buffer(new_buffer(0), 0);
}

/* The input picks the command that a barrier waits for. The signature is that of PoCL 3.1. */
static void sync_points(void) {
    void *(*create)(cl_uint, const cl_command_queue *, const void *, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clCreateCommandBufferKHR");
    cl_int (*barrier)(void *, cl_command_queue, cl_uint, const cl_uint *, cl_uint *, void *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clCommandBarrierWithWaitListKHR");
    void *commands = CREATE(create, 1, &queue, NULL);
    cl_uint points[2];
    CHECK(barrier(commands, NULL, 0, NULL, &points[0], NULL));
    CHECK(barrier(commands, NULL, 0, NULL, &points[1], NULL));
    CHECK(barrier(commands, NULL, 1, &points[value % 2], NULL, NULL));
}

/* For the quirk driver's `more-extensions`. */
static void device_address(void) {
    cl_int (*set_pointer)(cl_kernel, cl_uint, cl_ulong) =
        clGetExtensionFunctionAddressForPlatform(platform, "clSetKernelArgDevicePointerEXT");
    cl_kernel kernel = build_increment();
    cl_mem buffer = new_buffer(value);
    printf("%p\n", (void *)buffer);
    CHECK(set_pointer(kernel, 0, (uintptr_t)buffer));
    launch(queue, kernel, NULL);
    require_buffer(buffer, value + 1);
}

/* For the quirk driver's `usm`. The first command overwrites what a new allocation holds. */
static void new_usm(void) {
    void *(*allocate_usm)(cl_context, cl_device_id, const void *, size_t, cl_uint, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clSharedMemAllocINTEL");
    cl_int (*copy)(cl_command_queue, cl_bool, void *, const void *, size_t, cl_uint, const void *,
                   void *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clEnqueueMemcpyINTEL");
    static cl_int values[N];
    set_all(values, value);
    cl_int *usm = CREATE(allocate_usm, context, device, NULL, BYTES, 0);
    set_all(usm, luck);
    CHECK(copy(queue, CL_FALSE, usm, values, BYTES, 0, NULL, NULL));
    CHECK(clFinish(queue));
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"callback", callback}, {"straggler", straggler}, {"threads", threads},
                 {"pool", pool},         {"polls", polls},         {"padding", padding},
                 {"pointers", pointers}, {"unset", unset},         {"garbage", garbage},
                 {"cache", cache},       {"source", source},       {"objects", objects},
                 {"unused", unused},     {"sync-points", sync_points},
                 {"new-usm", new_usm},   {"device-address", device_address}};
    read_mode(argc, argv, "callback straggler threads pool polls padding pointers unset garbage "
                          "cache source objects unused sync-points new-usm device-address");
    REQUIRE(argc == 4, "usage: two_runs MODE LUCK VALUE");
    luck = atoi(argv[2]), value = atoi(argv[3]);
    set_up();
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (mode_is(modes[i].name))
            modes[i].run();
    tear_down();
}
