/* The kernels, and each way to make them. Sources are fixed, so that drivers' caches serve. */
#include "generator.h"

static const char *const NAMES[KERNELS] = {
    "scramble", "blend", "serial", "paint", "sample", "follow"};

static const char *const HEADER = "uint stir(uint a, uint b);\n";
static const char *const HELPER = "uint stir(uint a, uint b) { return a * 31 + b * 7 + 1; }\n";

static const char *const SOURCE =
    "typedef struct { uint first; uint step; ulong salt; } Stride;\n"
    "kernel void scramble(global uint *data, uint key) {\n"
    "    size_t row = get_global_id(2) * get_global_size(1) + get_global_id(1);\n"
    "    size_t i = row * get_global_size(0) + get_global_id(0);\n"
    "    data[i] = stir(data[i], key + i);\n"
    "}\n"
    "kernel void blend(global uint *out, global const uint *in, constant uint *table,\n"
    "                  local uint *tile, Stride stride, ulong salt) {\n"
    "    size_t i = get_global_id(0), lane = get_local_id(0);\n"
    "    tile[lane] = in[(stride.first + i * stride.step) % 256] + (uint)(stride.salt + salt);\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    out[i] = stir(tile[get_local_size(0) - 1 - lane], table[i]);\n"
    "}\n"
    "kernel void serial(global uint *data, global const uint *unused) {\n"
    "    for (int i = 1; i < 32; i++)\n"
    "        data[i] = stir(data[i], data[i - 1]);\n"
    "}\n"
    "kernel void paint(write_only image2d_t image, global const uint *in) {\n"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
    "    write_imageui(image, at, convert_uint4(as_uchar4(in[at.y * 8 + at.x])));\n"
    "}\n"
    "kernel void sample(read_only image2d_t image, global uint *out, sampler_t sampler) {\n"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
    "    out[at.y * 8 + at.x] = as_uint(convert_uchar4(read_imageui(image, sampler, at)));\n"
    "}\n"
    "kernel void follow(global const ulong *table) {\n"
    "    global uint *item = (global uint *)table[0] - 1 - get_global_id(0);\n"
    "    *item = stir(*item, 3);\n"
    "}\n";

typedef void(CL_CALLBACK *Notify)(cl_program, void *);

static atomic_int builds_due;

/* A build with a callback may go on after its call. */
static void CL_CALLBACK built(cl_program program, void *user_data) {
    (void)program;
    callback_ran(user_data);
    builds_due--;
}

typedef struct {
    cl_uint device_count;
    const cl_device_id *devices;
    const char *options;
    Notify notify;
    void *user_data;
} Build;

#define TARGETS(build) (build).device_count, (build).devices, (build).options
#define NOTIFY(build) (build).notify, (build).user_data

static Build any_build(void) {
    Build build = {.devices = OR_NULL(&device.id), .options = OR_NULL("")};
    build.device_count = build.devices ? 1 : 0;
    if (is_enabled("callbacks") && maybe()) {
        builds_due++;
        build.notify = built;
        build.user_data = expect_callback();
    }
    return build;
}

static void await_builds(void) {
    while (builds_due > 0)
        pause_briefly();
}

static cl_program build(cl_program program) {
    Build how = any_build();
    CHECK(clBuildProgram(program, TARGETS(how), NOTIFY(how)));
    await_builds();
    return program;
}

static cl_program from_parts(const char *first, const char *second) {
    const char *parts[] = {first, second};
    /* A length of 0 means that the part ends with a null. */
    size_t lengths[] = {strlen(first), 0};
    return CREATE(clCreateProgramWithSource, context, 2, parts, OR_NULL(lengths));
}

cl_program build_from_source(void) {
    return build(from_parts(HELPER, SOURCE));
}

static cl_program build_from_binary(void) {
    cl_program first = build_from_source();
    size_t size;
    CHECK(clGetProgramInfo(first, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    CHECK(clGetProgramInfo(first, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    CHECK(clReleaseProgram(first));
    cl_int status;
    cl_program program = CREATE(clCreateProgramWithBinary, context, 1, &device.id, &size,
                                (const unsigned char **)&binary, OR_NULL(&status));
    free(binary);
    return build(program);
}

static cl_program compile(cl_program program, cl_program header) {
    Build how = any_build();
    const char *name = "stir.h";
    CHECK(clCompileProgram(program, TARGETS(how), header ? 1 : 0, header ? &header : NULL,
                           header ? &name : NULL, NOTIFY(how)));
    await_builds();
    return program;
}

static cl_program build_by_linking(void) {
    cl_program header = from_parts(HEADER, "\n");
    cl_program parts[] = {compile(from_parts("#include \"stir.h\"\n", SOURCE), header),
                          compile(from_parts(HELPER, "\n"), NULL)};
    Build how = any_build();
    cl_program program = CREATE(clLinkProgram, context, TARGETS(how), 2, parts, NOTIFY(how));
    await_builds();
    CHECK(clReleaseProgram(header));
    CHECK(clReleaseProgram(parts[0]));
    CHECK(clReleaseProgram(parts[1]));
    return program;
}

static void make_all_kernels(cl_program program) {
    cl_kernel kernels[KERNELS];
    cl_uint count;
    CHECK(clCreateKernelsInProgram(program, 0, NULL, &count));
    REQUIRE(count == KERNELS);
    CHECK(clCreateKernelsInProgram(program, KERNELS, kernels, OR_NULL(&count)));
    for (int i = 0; i < KERNELS; i++) {
        char name[32];
        CHECK(clGetKernelInfo(kernels[i], CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
        for (int known = 0; known < KERNELS; known++)
            if (strcmp(name, NAMES[known]) == 0)
                me->kernels[known] = kernels[i];
    }
}

/* Only the kernels may be keeping it alive. */
cl_program program_of_kernels(void) {
    cl_program program;
    CHECK(clGetKernelInfo(me->kernels[0], CL_KERNEL_PROGRAM, sizeof program, &program, NULL));
    return program;
}

void make_kernels(cl_program program) {
    if (has_defect(KERNELS_DO_NOT_KEEP_PROGRAM))
        CHECK(clRetainProgram(program));
    if (maybe()) {
        make_all_kernels(program);
        return;
    }
    for (int i = 0; i < KERNELS; i++)
        me->kernels[i] = CREATE(clCreateKernel, program, NAMES[i]);
}

/* A kernel may go while its launches are pending. */
void release_kernels(void) {
    for (int i = 0; i < KERNELS; i++)
        CHECK(clReleaseKernel(me->kernels[i]));
}

void rebuild_kernels(void) {
    size_t way = pick(3);
    cl_program program;
    if (way == 0 && !has_defect(NO_BINARIES))
        program = build_from_binary();
    else if (way == 1 && !has_defect(NO_SEPARATE_LINKING))
        program = build_by_linking();
    else
        program = build_from_source();
    query_program(program);
    release_kernels();
    make_kernels(program);
    CHECK(clReleaseProgram(program));
}

/* Programs try options and sources that may not build, and go on. */
void fail_to_build(void) {
    cl_program program =
        from_parts(HEADER, "kernel void lone(global uint *a) { *a = stir(1, 2); }");
    if (maybe() && !has_defect(NO_SEPARATE_LINKING)) {
        cl_int error;
        compile(program, NULL);
        cl_program linked = clLinkProgram(context, 0, NULL, "", 1, &program, NULL, NULL, &error);
        digest_number(error);
        if (linked)
            CHECK(clReleaseProgram(linked));
    } else {
        digest_number(clBuildProgram(program, 0, NULL, "-Dkernel=?", NULL, NULL));
    }
    CHECK(clReleaseProgram(program));
}

#define OP(code, ...) (sizeof((cl_uint[]){0, __VA_ARGS__}) / 4) << 16 | (code), __VA_ARGS__

/* kernel void set(global uint *data) { *data = VALUE; }, with specialization constant 7. */
enum { SET = 1, VALUE, UINT, VOID, POINTER, SIGNATURE, DATA, START, IDS };
static const cl_uint SPIRV[] = {
    0x07230203, 0x10000, 0, IDS, 0,
    OP(17, 4), OP(17, 6),                       /* capabilities: Addresses, Kernel */
    OP(14, 2, 2),                               /* memory model: Physical64, OpenCL */
    OP(15, 6, SET, 's' | 'e' << 8 | 't' << 16), /* entry point */
    OP(71, VALUE, 1, 7),                        /* SpecId */
    OP(21, UINT, 32, 0), OP(19, VOID), OP(32, POINTER, 5, UINT), OP(33, SIGNATURE, VOID, POINTER),
    OP(50, UINT, VALUE, 42),
    OP(54, VOID, SET, 0, SIGNATURE), OP(55, POINTER, DATA), OP(248, START),
    OP(62, DATA, VALUE),                        /* store */
    1 << 16 | 253, 1 << 16 | 56,                /* return, end */
};

void use_spirv(void) {
    cl_program program;
    if (has_extension("cl_khr_il_program") && maybe())
        program = CREATE(EXTENSION(clCreateProgramWithILKHR), context, SPIRV, sizeof SPIRV);
    else
        program = CREATE(clCreateProgramWithIL, context, SPIRV, sizeof SPIRV);
    cl_uint value = pick(2);
    if (device.version >= 220 && maybe())
        CHECK(clSetProgramSpecializationConstant(program, 7, sizeof value, &value));
    cl_kernel kernel = CREATE(clCreateKernel, build(program), "set");

    Memory *buffer = any_memory(BUFFER, NULL);
    set_memory_argument(kernel, 0, buffer);
    Command *command = BEGIN(WRITES(buffer));
    CHECK(clEnqueueTask(QUEUE(command), kernel, EVENTS(command)));
    end(command);
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
}

void use_built_in_kernels(void) {
    char names[4096];
    CHECK(clGetDeviceInfo(device.id, CL_DEVICE_BUILT_IN_KERNELS, sizeof names, names, NULL));
    names[strcspn(names, ";")] = '\0';
    cl_program program = CREATE(clCreateProgramWithBuiltInKernels, context, 1, &device.id, names);
    CHECK(clReleaseProgram(program));
}
