// case: rects | args=rects | options=--capture
// case: maps | args=maps | options=--capture
// case: host-pointer | args=host-pointer | options=--capture
// case: refresh | args=refresh | options=--capture
// case: relay | args=relay | options=--capture
// case: svm | args=svm | options=--capture
// case: threads | args=threads | options=--capture
// case: binary | args=binary | options=--capture

/* Each mode moves data by another route that a capture must follow, and checks what comes back.
 * `header` needs inc/scale.h. */
#include "../image.h"

#include <signal.h>

static void rects(void) {
    unsigned char *sent = new_noise(4096), back[40 * 6] = {0};
    size_t at[3] = {4, 1, 0}, from[3] = {8, 2, 0}, region[3] = {24, 5, 1};
    cl_mem buffer = new_buffer(0);
    CHECK(clEnqueueWriteBufferRect(queue, buffer, CL_FALSE, at, from, region, 32, 0, 100, 0, sent, 0,
                                   NULL, NULL));
    CHECK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, at, at, region, 32, 0, 40, 0, back, 0,
                                  NULL, NULL));
    require_rows(back + 44, 40, sent + 208, 100, 24, 5);
}

static void maps(void) {
    size_t region[3] = {30, 7, 1}, pitch;
    unsigned char *sent = new_noise(120 * 7), back[120 * 7];
    cl_mem image = new_image(0, rgba8, 30, 7, NULL), buffer = new_buffer(1);
    unsigned char *pixels =
        CREATE(clEnqueueMapImage, queue, image, CL_TRUE, CL_MAP_WRITE, zero_origin, region, &pitch,
               NULL, 0, NULL, NULL);
    for (size_t y = 0; y < 7; y++)
        memcpy(pixels + y * pitch, sent + y * 120, 120);
    CHECK(clEnqueueUnmapMemObject(queue, image, pixels, 0, NULL, NULL));
    CHECK(clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, region, 0, 0, back, 0, NULL, NULL));
    require_rows(back, 120, sent, 120, 120, 7);

    cl_event mapped;
    cl_int *values = CREATE(clEnqueueMapBuffer, queue, buffer, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE,
                            0, BYTES, 0, NULL, &mapped);
    CHECK(clFlush(queue));
    poll_event(mapped);
    require_all(values, 1);
    set_all(values, 20);
    CHECK(clEnqueueUnmapMemObject(queue, buffer, values, 0, NULL, NULL));
    require_buffer(buffer, 20);
}

static void increment(cl_kernel kernel, cl_mem buffer) {
    set_mem_arg(kernel, 0, buffer);
    launch(queue, kernel, NULL);
}

static void host_pointer(void) {
    static cl_int values[N];
    set_all(values, 6);
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, values);
    increment(build_increment(), buffer);
    void *mapped =
        CREATE(clEnqueueMapBuffer, queue, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL);
    require_all(values, 7);
    CHECK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
}

/* A write from a buffer's own host memory, and a read to it, bring the two up to date. */
static void refresh(void) {
    static _Alignas(4096) cl_int values[N];
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, values);
    cl_kernel kernel = build_increment();
    for (cl_int round = 10; round < 40; round += 10) {
        set_all(values, round);
        write_behind(NULL, buffer, values, NULL);
        increment(kernel, buffer);
        /* The kernel is to have changed the write's source by the next call. */
        CHECK(clFlush(queue));
        sleep_ms(30);
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
        require_all(values, round + 1);
    }
}

/* A queued read fills half of a queued write's source. */
static void relay(void) {
    cl_int values[N], back[N];
    set_all(values, 9);
    cl_mem first = new_buffer(3), second = new_buffer(0);
    cl_event gate = new_gate();
    CHECK(clEnqueueReadBuffer(queue, first, CL_FALSE, 0, BYTES / 2, values, 1, &gate, NULL));
    write_behind(NULL, second, values, NULL);
    open_gate(gate);
    CHECK(clEnqueueReadBuffer(queue, second, CL_TRUE, 0, BYTES, back, 0, NULL, NULL));
    REQUIRE(back[0] == 3 && back[N - 1] == 9, "the halves are %d and %d", back[0], back[N - 1]);
}

static cl_kernel build_follow(void) {
    return build_kernel("follow", "typedef struct { global int *data; } link;\n"
                                  "kernel void follow(global link *l) {\n"
                                  "    l->data[get_global_id(0)] *= 3;\n"
                                  "}\n");
}

/* One allocation holds a pointer into another. */
static void svm(cl_svm_mem_flags flags) {
    cl_int *values = clSVMAlloc(context, flags, 2 * BYTES, 0), sent[N];
    cl_int **link = clSVMAlloc(context, flags, sizeof *link, 0);
    set_all(sent, 5);
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, values + N, sent, BYTES, 0, NULL, NULL));
    CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, link, sizeof *link, 0, NULL, NULL));
    *link = values + N;
    CHECK(clEnqueueSVMUnmap(queue, link, 0, NULL, NULL));
    cl_kernel kernel = build_follow();
    CHECK(clSetKernelArgSVMPointer(kernel, 0, link));
    CHECK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof values, &values));
    launch(queue, kernel, NULL);
    CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, values + N, BYTES, 0, NULL, NULL));
    require_all(values + N, 15);
    CHECK(clEnqueueSVMUnmap(queue, values + N, 0, NULL, NULL));
    CHECK(clFinish(queue));
    clSVMFree(context, values);
    clSVMFree(context, link);
}

static void *open_later(void *gate) {
    sleep_ms(50);
    open_gate(gate);
    return NULL;
}

static void CL_CALLBACK raise_flag(cl_event event, cl_int status, void *flag) {
    (void)event, (void)status;
    *(atomic_bool *)flag = true;
}

/* One thread waits for another, and then learns of a read's end by a callback alone. */
static void threads(void) {
    cl_int values[N];
    set_all(values, 4);
    cl_mem buffer = new_buffer(0);
    cl_event gate = new_gate(), read;
    write_behind(gate, buffer, values, NULL);
    pthread_t opener = start_thread(open_later, gate);
    require_buffer(buffer, 4);
    pthread_join(opener, NULL);

    static atomic_bool done;
    increment(build_increment(), buffer);
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, values, 0, NULL, &read));
    CHECK(clSetEventCallback(read, CL_COMPLETE, raise_flag, &done));
    CHECK(clFlush(queue));
    await_flag(&done);
    require_all(values, 5);
    set_all(values, -1);
}

static cl_program build(const char *source, const char *options) {
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return program;
}

static void run_on_ones(cl_program program, cl_int expected) {
    cl_kernel kernel;
    cl_mem buffer = new_buffer(1);
    CHECK(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    increment(kernel, buffer);
    require_buffer(buffer, expected);
}

static void binary(void) {
    cl_program program = build("kernel void add(global int *a) { a[get_global_id(0)] += 7; }", "");
    size_t size;
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *bytes = allocate(size);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL));
    program = CREATE(clCreateProgramWithBinary, context, 1, &device, &size, &bytes, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    run_on_ones(program, 8);
}

/* Half of what comes back was never set, and is not what a fresh process would find there. */
static void unset(void) {
    cl_int values[N];
    for (int round = 0; round < 8; round++) {
        cl_mem dirty = new_buffer(0x01020304 + (cl_int)(size_t)values % 97);
        CHECK(clFinish(queue));
        CHECK(clReleaseMemObject(dirty));
        unsigned char *litter[16];
        for (int i = 0; i < 16; i++)
            litter[i] = new_noise(2 * BYTES);
        for (int i = 0; i < 16; i++)
            free(litter[i]);
        cl_mem buffer = CREATE(clCreateBuffer, context, 0, BYTES, NULL);
        set_all(values, round);
        CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, BYTES / 2, values, 0, NULL, NULL));
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    }
}

static void CL_CALLBACK do_nothing(void *arguments) {
    (void)arguments;
}

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "rects maps host-pointer relay svm fine-grained threads header binary unset "
              "native killed refresh");
    set_up();
    if (mode_is("rects") || mode_is("killed"))
        rects();
    if (mode_is("killed"))
        raise(SIGKILL);
    if (mode_is("maps"))
        maps();
    if (mode_is("host-pointer"))
        host_pointer();
    if (mode_is("refresh"))
        refresh();
    if (mode_is("relay"))
        relay();
    if (mode_is("svm") || mode_is("fine-grained"))
        svm(CL_MEM_READ_WRITE | (mode_is("svm") ? 0 : CL_MEM_SVM_FINE_GRAIN_BUFFER));
    if (mode_is("threads"))
        threads();
    if (mode_is("header"))
        run_on_ones(build("#include \"scale.h\"\n"
                          "kernel void scale(global int *a) { a[get_global_id(0)] *= SCALE; }",
                          "-I inc"),
                    11);
    if (mode_is("binary"))
        binary();
    if (mode_is("unset"))
        unset();
    if (mode_is("native"))
        CHECK(clEnqueueNativeKernel(queue, do_nothing, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    tear_down();
}
