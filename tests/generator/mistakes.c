/* Each mistake breaks one rule, once, amid the legal steps. It is named after the hazard that it
 * is. */
#include "generator.h"

static Memory *any_target(void) {
    if (is_enabled("images") && one_in(3))
        return any_memory(IMAGE, NULL);
    if (is_enabled("svm") && one_in(3))
        return any_memory(SVM, NULL);
    return any_memory(BUFFER, NULL);
}

static void write_to(Memory *memory) {
    if (memory->kind == IMAGE)
        write_to_image(memory);
    else if (memory->kind == SVM)
        write_to_svm(memory);
    else
        write_to_buffer(memory);
}

static void use(Memory *memory) {
    if (maybe())
        write_to(memory);
    else if (memory->kind == IMAGE)
        read_from_image(memory);
    else if (memory->kind == SVM)
        read_from_svm(memory);
    else
        read_from_buffer(memory);
}

/* A write and another use of the same bytes, on two queues. */
static void use_on_two_queues(Lapse lapse) {
    Memory *memory = any_target();
    await_everything();
    size_t first = pick(QUEUES);
    me->lapse = lapse;
    me->only_queue = me->queues[first];
    write_to(memory);
    me->only_queue = me->queues[(first + 1) % QUEUES];
    use(memory);
    if (lapse == DROP_FLUSHES)
        CHECK(clFinish(me->only_queue->handle));
}

static void drop_a_wait(void) {
    use_on_two_queues(DROP_WAITS);
}

static void drop_a_flush(void) {
    use_on_two_queues(DROP_FLUSHES);
}

static void release_early(void) {
    Memory *memory = is_enabled("images") && maybe() ? new_image() : new_buffer();
    await_everything();
    release_memory(memory);
    me->lapse = DROP_WAITS;
    use(memory);
}

/* Commands go to one queue with no user event before them, so their order is certain. */
static cl_command_queue use_one_queue(void) {
    await_everything();
    me->lapse = DROP_WAITS;
    me->only_queue = any_queue();
    return me->only_queue->handle;
}

/* Holds the queue back until the user event that this gives is set. */
static cl_event hold_back(cl_command_queue queue) {
    cl_event gate = CREATE(clCreateUserEvent, context);
    CHECK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    return gate;
}

static void let_go(cl_event gate) {
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clReleaseEvent(gate));
}

static void free_early(void) {
    REQUIRE(device.svm);
    Memory *svm = any_memory(SVM, NULL);
    cl_event gate = hold_back(use_one_queue());
    if (maybe())
        scramble(svm);
    else
        use(svm);
    forget_memory(svm);
    clSVMFree(context, svm->pointer);
    let_go(gate);
}

static void change_a_source(void) {
    Memory *buffer = any_memory(BUFFER, NULL);
    Range range = any_range(buffer);
    Command *command = BEGIN(WRITES(buffer));
    cl_event gate = hold_back(QUEUE(command));
    void *source = host_source(command, range.size);
    CHECK(clEnqueueWriteBuffer(QUEUE(command), buffer->mem, CL_FALSE, range.offset, range.size,
                               source, EVENTS(command)));
    randomise(source, range.size);
    let_go(gate);
    end_and_await(command);
}

static void forget_an_unmap(void) {
    Memory *buffer = any_memory(BUFFER, NULL);
    cl_command_queue queue = use_one_queue();
    void *mapped = CREATE(clEnqueueMapBuffer, queue, buffer->mem, CL_TRUE, CL_MAP_WRITE, 0,
                          buffer->size, 0, NULL, NULL);
    if (maybe())
        scramble(buffer);
    else
        write_to_buffer(buffer);
    await_everything();
    CHECK(clEnqueueUnmapMemObject(queue, buffer->mem, mapped, 0, NULL, NULL));
    CHECK(clFinish(queue));
}

static void forget_to_write(void) {
    cl_mem mem = CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, BLOCK, NULL);
    Memory *buffer = add_memory((Memory){.kind = BUFFER, .mem = mem, .size = BLOCK});
    use_one_queue();
    read_from_buffer(buffer);
    release_memory(buffer);
}

static void mix_contexts(void) {
    cl_context other = new_context(device.id);
    cl_mem mem = CREATE(clCreateBuffer, other, CL_MEM_READ_WRITE, BLOCK, NULL);
    char zeros[BLOCK] = {0};
    await_everything();
    clEnqueueWriteBuffer(any_queue()->handle, mem, CL_TRUE, 0, BLOCK, zeros, 0, NULL, NULL);
    CHECK(clReleaseMemObject(mem));
    CHECK(clReleaseContext(other));
}

static const struct {
    const char *hazard;
    void (*make)(void);
} MISTAKES[] = {
    {"unordered-access", drop_a_wait},        {"missing-flush", drop_a_flush},
    {"use-after-release", release_early},     {"freed-in-flight", free_early},
    {"host-memory-changed", change_a_source}, {"use-while-mapped", forget_an_unmap},
    {"uninitialised-read", forget_to_write},  {"wrong-context", mix_contexts},
};

bool can_make_mistake(const char *name) {
    for (size_t i = 0; i < COUNT(MISTAKES); i++)
        if (strcmp(MISTAKES[i].hazard, name) == 0)
            return true;
    return false;
}

void make_mistake(const char *name) {
    for (size_t i = 0; i < COUNT(MISTAKES); i++)
        if (strcmp(MISTAKES[i].hazard, name) == 0)
            MISTAKES[i].make();
    me->lapse = NO_MISTAKE;
    me->only_queue = NULL;
    await_everything();
}
