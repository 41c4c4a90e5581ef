/* An ordinary program's work, in steps that must run in their order. Between them they reach all that
 * cltap does by default. Several threads may each do the work, once `find_device` has run. */
#ifndef STEPS_H
#define STEPS_H

#include "../common.h"

enum { SIDE = 16 };

typedef struct {
    cl_context context;
    cl_command_queue queue;
    cl_mem buffer, image;
    cl_program program;
    cl_kernel kernel;
    cl_event launched;
    cl_int values[N], results[N];
    /* How often `step_many` goes round. */
    int rounds;
} Work;

static inline void step_create(Work *work) {
    static const cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    static const cl_image_desc about = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = SIDE, .image_height = SIDE};
    for (int i = 0; i < N; i++)
        work->values[i] = i * 65539;
    work->context = CREATE(clCreateContext, NULL, 1, &device, NULL, NULL);
    work->queue = CREATE(clCreateCommandQueue, work->context, device, 0);
    work->buffer = CREATE(clCreateBuffer, work->context, CL_MEM_COPY_HOST_PTR, BYTES, work->values);
    work->image =
        CREATE(clCreateImage, work->context, CL_MEM_COPY_HOST_PTR, &format, &about, work->values);
}

static inline void step_build(Work *work) {
    const char *source = "kernel void take(global int *data, int value) {}";
    work->program = CREATE(clCreateProgramWithSource, work->context, 1, &source, NULL);
    CHECK(clBuildProgram(work->program, 1, &device, "-w", NULL, NULL));
    work->kernel = CREATE(clCreateKernel, work->program, "take");
}

static inline void step_transfer(Work *work) {
    static const size_t origin[3], region[3] = {SIDE, SIDE, 1};
    cl_command_queue on = work->queue;
    CHECK(clEnqueueWriteBuffer(on, work->buffer, CL_FALSE, 0, BYTES, work->values, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(on, work->buffer, CL_TRUE, 0, BYTES, work->results, 0, NULL, NULL));
    CHECK(clEnqueueWriteImage(on, work->image, CL_FALSE, origin, region, 0, 0, work->values, 0,
                              NULL, NULL));
    CHECK(clEnqueueReadImage(on, work->image, CL_TRUE, origin, region, 0, 0, work->results, 0, NULL,
                             NULL));
    REQUIRE(memcmp(work->values, work->results, BYTES) == 0, "other bytes came back");
}

static inline void step_launch(Work *work) {
    set_mem_arg(work->kernel, 0, work->buffer);
    CHECK(clSetKernelArg(work->kernel, 1, sizeof(cl_int), work->values));
    launch(work->queue, work->kernel, &work->launched);
}

static inline void step_wait(Work *work) {
    CHECK(clWaitForEvents(1, &work->launched));
    EXPECT(CL_COMPLETE, status_of(work->launched));
    CHECK(clFinish(work->queue));
}

static inline void CL_CALLBACK count_callback(cl_event event, cl_int status, void *count) {
    *(int *)count += event && status == CL_COMPLETE;
}

/* The callback must run inside the call, as it does on the inline driver. */
static inline void step_callback(Work *work) {
    int count = 0;
    CHECK(clSetEventCallback(work->launched, CL_COMPLETE, count_callback, &count));
    EXPECT(1, count);
}

/* Fills chunks of the trace, and makes and drops objects. */
static inline void step_many(Work *work) {
    for (cl_int round = 0; round < work->rounds; round++) {
        for (cl_int value = 0; value < 50; value++)
            CHECK(clSetKernelArg(work->kernel, 1, sizeof value, &value));
        cl_event written;
        work->values[0] = round;
        cl_mem buffer = CREATE(clCreateBuffer, work->context, 0, BYTES, NULL);
        CHECK(clEnqueueWriteBuffer(work->queue, buffer, CL_FALSE, 0, BYTES, work->values, 0, NULL,
                                   &written));
        CHECK(clEnqueueReadBuffer(work->queue, buffer, CL_TRUE, 0, BYTES, work->results, 1,
                                  &written, NULL));
        CHECK(clReleaseEvent(written));
        CHECK(clReleaseMemObject(buffer));
    }
}

static inline void step_release(Work *work) {
    CHECK(clReleaseEvent(work->launched));
    CHECK(clReleaseKernel(work->kernel));
    CHECK(clReleaseProgram(work->program));
    CHECK(clReleaseMemObject(work->image));
    CHECK(clReleaseMemObject(work->buffer));
    CHECK(clReleaseCommandQueue(work->queue));
    CHECK(clReleaseContext(work->context));
}

typedef struct {
    const char *name;
    void (*run)(Work *);
} Step;

static const Step steps[] = {
    {"create", step_create}, {"build", step_build},     {"transfer", step_transfer},
    {"launch", step_launch}, {"wait", step_wait},       {"callback", step_callback},
    {"many", step_many},     {"release", step_release},
};
enum { STEPS = sizeof steps / sizeof *steps };

static inline void do_all_steps(int rounds) {
    Work *work = allocate(sizeof *work);
    work->rounds = rounds;
    for (int index = 0; index < STEPS; index++)
        steps[index].run(work);
    free(work);
}

#endif
