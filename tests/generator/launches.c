/* Steps that run kernels. Few sizes are used, since PoCL compiles a kernel again for each. */
#include "generator.h"

void set_memory_argument(cl_kernel kernel, cl_uint index, const Memory *memory) {
    /* A pointer may lead into the middle of its allocation. Each kernel uses one BLOCK at most. */
    size_t offset = any_offset(memory, memory->kind == IMAGE ? memory->size : BLOCK);
    if (memory->kind == SVM)
        CHECK(clSetKernelArgSVMPointer(kernel, index, memory->pointer + offset));
    else if (memory->kind == USM)
        CHECK(EXTENSION(clSetKernelArgMemPointerINTEL)(kernel, index, memory->pointer + offset));
    else
        CHECK(clSetKernelArg(kernel, index, sizeof(cl_mem), &memory->mem));
}

void set_number_argument(cl_kernel kernel, cl_uint index, cl_uint number) {
    CHECK(clSetKernelArg(kernel, index, sizeof number, &number));
}

static bool may_pass_svm(void) {
    return is_enabled("svm") && !has_defect(NO_BUFFER_ARGUMENT_AFTER_SVM) && one_in(3);
}

Memory *any_linear_memory(const Memory *other) {
    if (may_pass_svm())
        return any_memory(SVM, other);
    if (is_enabled("usm") && one_in(3))
        return any_memory(USM, other);
    return any_memory(BUFFER, other);
}

static void enqueue_scramble(cl_kernel kernel, Memory *memory) {
    const size_t globals[][3] = {{64, 1, 1}, {16, 4, 1}, {16, 2, 2}}, local[] = {16, 1, 1};
    cl_uint dimensions = 1 + pick(3);
    size_t offset[] = {dimensions == 1 && !me->lapse ? 64 : 0, 0, 0};
    Command *command = BEGIN(WRITES(memory));
    CHECK(clEnqueueNDRangeKernel(QUEUE(command), kernel, dimensions, OR_NULL(offset),
                                 globals[dimensions - 1], dimensions == 1 ? OR_NULL(local) : local,
                                 EVENTS(command)));
    end(command);
}

void scramble(Memory *memory) {
    cl_kernel kernel = me->kernels[SCRAMBLE];
    set_memory_argument(kernel, 0, memory);
    /* A launch takes the arguments as they are then, and they stay for the next. */
    for (size_t launches = 1 + pick(2); launches > 0; launches--) {
        set_number_argument(kernel, 1, pick(1000));
        enqueue_scramble(kernel, memory);
    }
}

void launch_scramble(void) {
    scramble(any_linear_memory(NULL));
}

/* The clone has the arguments that the kernel had then. */
void clone_kernel(void) {
    Memory *memory = any_linear_memory(NULL), *other = any_linear_memory(NULL);
    cl_kernel kernel = me->kernels[SCRAMBLE];
    set_memory_argument(kernel, 0, memory);
    set_number_argument(kernel, 1, pick(1000));
    cl_kernel clone = CREATE(clCloneKernel, kernel);
    set_memory_argument(kernel, 0, other);
    enqueue_scramble(clone, memory);
    CHECK(clReleaseKernel(clone));
}

void launch_blend(void) {
    Memory *out = any_linear_memory(NULL), *in = any_linear_memory(out);
    struct {
        cl_uint first, step;
        cl_ulong salt;
    } stride = {pick(256), pick(5), pick(SIZE_MAX)};
    cl_ulong salt = pick(SIZE_MAX);
    cl_kernel kernel = me->kernels[BLEND];
    set_memory_argument(kernel, 0, out);
    set_memory_argument(kernel, 1, in);
    CHECK(clSetKernelArg(kernel, 2, sizeof constants, &constants));
    CHECK(clSetKernelArg(kernel, 3, 16 * sizeof(cl_uint), NULL));
    CHECK(clSetKernelArg(kernel, 4, sizeof stride, &stride));
    CHECK(clSetKernelArg(kernel, 5, sizeof salt, &salt));
    Command *command = BEGIN(WRITES(out), READS(in));
    CHECK(clEnqueueNDRangeKernel(QUEUE(command), kernel, 1, NULL, &(size_t){256}, &(size_t){16},
                                 EVENTS(command)));
    end(command);
}

void launch_task(void) {
    Memory *memory = any_linear_memory(NULL);
    cl_kernel kernel = me->kernels[SERIAL];
    set_memory_argument(kernel, 0, memory);
    /* There are two ways to pass a null buffer, and one to pass a null pointer. */
    if (may_pass_svm())
        CHECK(clSetKernelArgSVMPointer(kernel, 1, NULL));
    else
        CHECK(clSetKernelArg(kernel, 1, sizeof(cl_mem), OR_NULL(&(cl_mem){NULL})));
    Command *command = BEGIN(WRITES(memory));
    CHECK(clEnqueueTask(QUEUE(command), kernel, EVENTS(command)));
    end(command);
}

static void CL_CALLBACK increment(void *arguments) {
    ++**(cl_uint **)arguments;
}

static void CL_CALLBACK do_nothing(void *arguments) {
    (void)arguments;
}

void launch_native(void) {
    announce_blind_spot("a native kernel");
    Memory *buffer = any_memory(BUFFER, NULL);
    cl_mem argument = buffer->mem;
    const void *place = &argument;
    Command *command = BEGIN(WRITES(buffer));
    if (maybe())
        CHECK(clEnqueueNativeKernel(QUEUE(command), increment, &argument, sizeof argument, 1,
                                    &buffer->mem, &place, EVENTS(command)));
    else
        CHECK(clEnqueueNativeKernel(QUEUE(command), do_nothing, NULL, 0, 0, NULL, NULL,
                                    EVENTS(command)));
    end(command);
}
