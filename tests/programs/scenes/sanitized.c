/* usage: sanitized MODE SOURCE [OPTIONS]
 *
 * Runs the source's `shift(global int *in, global int *out)` on N ones, and prints the first and the
 * last result. The mode says how the kernel is built or launched. For tests/e2e/sanitize.rs. */
#include "../common.h"
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *source, *options;

static cl_program from_source(const char *text) {
    return CREATE(clCreateProgramWithSource, context, 1, &text, NULL);
}

static cl_program built(cl_program program) {
    CHECK(clBuildProgram(program, 1, &device, options, NULL, NULL));
    return program;
}

static void save_binary(cl_program program) {
    size_t size;
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *bytes = allocate(size);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL));
    FILE *file = fopen("kernel.bin", "wb");
    REQUIRE(file && fwrite(bytes, size, 1, file) == 1 && fclose(file) == 0, "cannot save it");
    free(bytes);
}

static cl_program from_saved_binary(void) {
    static unsigned char bytes[1 << 24];
    FILE *file = fopen("kernel.bin", "rb");
    REQUIRE(file, "no binary was saved");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return CREATE(clCreateProgramWithBinary, context, 1, &device, &size,
                  (const unsigned char *[]){bytes}, NULL);
}

/* The source may include "fetch.h", and call `twice` of another unit. */
static cl_program linked(void) {
    cl_program header = from_source("static int fetch(global int *from, int index) {\n"
                                    "  return from[index];\n"
                                    "}\n");
    cl_program units[] = {from_source(source), from_source("int twice(int x) { return 2 * x; }")};
    for (int i = 0; i < 2; i++)
        CHECK(clCompileProgram(units[i], 1, &device, options, 1, &header,
                               (const char *[]){"fetch.h"}, NULL, NULL));
    cl_program program = CREATE(clLinkProgram, context, 1, &device, NULL, 2, units, NULL, NULL);
    CHECK(clReleaseProgram(header));
    CHECK(clReleaseProgram(units[0]));
    CHECK(clReleaseProgram(units[1]));
    return program;
}

static cl_program make_program(void) {
    if (mode_is("link"))
        return linked();
    if (mode_is("round-trip")) {
        cl_program first = built(from_source(source));
        save_binary(first);
        CHECK(clReleaseProgram(first));
    }
    bool is_binary = mode_is("load") || mode_is("round-trip");
    cl_program program = built(is_binary ? from_saved_binary() : from_source(source));
    if (mode_is("refused-rebuild"))
        EXPECT(CL_INVALID_VALUE, clBuildProgram(program, 1, &device, "-DVALUE=3", NULL, &program));
    return program;
}

#define SHOW(function, ...)                                                  \
    do {                                                                     \
        unsigned char value[4096];                                           \
        size_t size = 0;                                                     \
        cl_int result = function(__VA_ARGS__, sizeof value, value, &size);   \
        printf("%s: %d,", #__VA_ARGS__, result);                             \
        for (size_t i = 0; result == CL_SUCCESS && i < size; i++)            \
            printf(" %02x", value[i]);                                       \
        putchar('\n');                                                       \
    } while (0)

static void show_queries(cl_program program, cl_kernel kernel) {
    SHOW(clGetProgramInfo, program, CL_PROGRAM_SOURCE);
    SHOW(clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES);
    SHOW(clGetProgramInfo, program, CL_PROGRAM_NUM_KERNELS);
    SHOW(clGetProgramInfo, program, CL_PROGRAM_REFERENCE_COUNT);
    SHOW(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_OPTIONS);
    SHOW(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
    SHOW(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS);
    SHOW(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
    SHOW(clGetKernelArgInfo, kernel, 1, CL_KERNEL_ARG_NAME);
    SHOW(clGetKernelArgInfo, kernel, 2, CL_KERNEL_ARG_NAME);
    SHOW(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_WORK_GROUP_SIZE);
    SHOW(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_LOCAL_MEM_SIZE);
    SHOW(clGetContextInfo, context, CL_CONTEXT_REFERENCE_COUNT);
    EXPECT(CL_INVALID_ARG_INDEX, clSetKernelArg(kernel, 2, sizeof(cl_mem), NULL));
}

static cl_uint context_references(void) {
    cl_uint count;
    CHECK(clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof count, &count, NULL));
    return count;
}

static void wait_a_moment(int waited, const char *complaint) {
    REQUIRE(waited < 20000, "%s", complaint);
    usleep(1000);
}

static _Atomic bool is_destroyed;

static void CL_CALLBACK on_destroyed(cl_mem mem, void *data) {
    (void)mem, (void)data;
    is_destroyed = true;
}

static void *launch_once(void *program) {
    bool is_unordered = mode_is("out-of-order"), is_gated = is_unordered || mode_is("gated");
    cl_command_queue own = new_queue(is_unordered ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
    cl_kernel kernel = CREATE(clCreateKernel, program, "shift");
    cl_mem in = CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, BYTES, NULL), out = new_buffer(0);
    set_mem_arg(kernel, 0, in);
    set_mem_arg(kernel, 1, out);
    if (mode_is("queries"))
        show_queries(program, kernel);
    cl_uint settled = mode_is("queries") ? context_references() : 0;

    cl_int ones[N], values[N];
    set_all(ones, 1);
    cl_event gate = is_gated ? new_gate() : NULL, written, done;
    CHECK(clEnqueueWriteBuffer(own, in, CL_FALSE, 0, BYTES, ones, is_gated, is_gated ? &gate : NULL,
                               &written));
    if (mode_is("columns"))
        CHECK(clEnqueueNDRangeKernel(own, kernel, 2, (size_t[]){3, 0}, (size_t[]){2, N / 2},
                                     (size_t[]){1, 16}, 1, &written, &done));
    else
        CHECK(clEnqueueNDRangeKernel(own, kernel, 1, NULL, &(size_t){N}, NULL, 1, &written, &done));
    if (is_gated) {
        REQUIRE(status_of(done) > CL_RUNNING, "the launch has passed its gate");
        /* The launch keeps the arguments that it had. */
        set_mem_arg(kernel, 1, in);
        open_gate(gate);
    }
    CHECK(clEnqueueReadBuffer(own, out, CL_TRUE, 0, BYTES, values, 1, &done, NULL));
    printf("results: %d to %d\n", values[0], values[N - 1]);
    require_command_type(done, CL_COMMAND_NDRANGE_KERNEL);
    CHECK(clReleaseEvent(written));
    CHECK(clFinish(own));
    if (mode_is("queries")) {
        /* rusticl's thread lets go of events a moment after they end, and each holds the context. */
        for (int waited = 0; context_references() > settled; waited++)
            wait_a_moment(waited, "the context has more references");
        show_queries(program, kernel);
    }
    if (mode_is("destructor"))
        CHECK(clSetMemObjectDestructorCallback(in, on_destroyed, NULL));
    CHECK(clReleaseMemObject(in));
    CHECK(clReleaseMemObject(out));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseCommandQueue(own));
    for (int waited = 0; mode_is("destructor") && !is_destroyed; waited++)
        wait_a_moment(waited, "the buffer lives on");
    return NULL;
}

static void *launch_often(void *program) {
    for (int i = 0; i < 10; i++)
        launch_once(program);
    return NULL;
}

static volatile sig_atomic_t has_lost_child;

static void on_child(int signal) {
    has_lost_child = signal;
}

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "plain save load round-trip link queries children gated out-of-order threads "
              "refused-rebuild destructor columns");
    REQUIRE(argc > 2, "no source");
    source = argv[2];
    options = argv[3];
    if (mode_is("children"))
        signal(SIGCHLD, on_child);
    set_up();
    cl_program program = make_program();
    if (mode_is("threads")) {
        pthread_t other = start_thread(launch_often, program);
        launch_often(program);
        pthread_join(other, NULL);
    } else {
        launch_once(program);
    }
    if (mode_is("save") || mode_is("queries"))
        save_binary(program);
    if (mode_is("children")) {
        REQUIRE(!has_lost_child, "a SIGCHLD came");
        REQUIRE(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD, "there is a child");
    }
    CHECK(clReleaseProgram(program));
    tear_down();
}
