/* Steps on Intel's unified shared memory. */
#include "generator.h"

static void set_range(Memory *usm, Range range) {
    char *start = usm->pointer + range.offset, pattern[16];
    randomise(pattern, sizeof pattern);
    Command *command = BEGIN(WRITES(usm));
    size_t way = pick(3);
    if (way == 0)
        CHECK(EXTENSION(clEnqueueMemFillINTEL)(QUEUE(command), start, pattern, 1 << pick(5),
                                               range.size, EVENTS(command)));
    else if (way == 1 && is_offered("clEnqueueMemsetINTEL"))
        CHECK(EXTENSION(clEnqueueMemsetINTEL)(QUEUE(command), start, pick(256), range.size,
                                              EVENTS(command)));
    else
        CHECK(EXTENSION(clEnqueueMemcpyINTEL)(QUEUE(command), blocking(command), start,
                                              host_source(command, range.size), range.size,
                                              EVENTS(command)));
    end(command);
}

Memory *new_usm(void) {
    const cl_mem_properties_intel none[] = {0};
    size_t size = any_size(), kind = pick(3);
    cl_uint alignment = maybe() ? 0 : 64;
    char *pointer;
    if (kind == 0)
        pointer = CREATE(EXTENSION(clDeviceMemAllocINTEL), context, device.id, OR_NULL(none), size,
                         alignment);
    else if (kind == 1)
        pointer = CREATE(EXTENSION(clSharedMemAllocINTEL), context, optional_device(),
                         OR_NULL(none), size, alignment);
    else
        pointer = CREATE(EXTENSION(clHostMemAllocINTEL), context, OR_NULL(none), size, alignment);
    Memory *usm = add_memory(
        (Memory){.kind = USM, .pointer = pointer, .size = size, .is_host_visible = kind != 0});
    if (usm->is_host_visible && maybe())
        randomise(pointer, size);
    else
        set_range(usm, (Range){0, size});
    return usm;
}

void free_usm(Memory *usm) {
    await_memory(usm);
    /* The blocking form may wait for every queue. */
    open_gates();
    if (maybe())
        CHECK(EXTENSION(clMemFreeINTEL)(context, usm->pointer));
    else
        CHECK(EXTENSION(clMemBlockingFreeINTEL)(context, usm->pointer));
}

void transfer_usm(void) {
    Memory *usm = any_memory(USM, NULL);
    Range range = any_range(usm);
    if (maybe()) {
        set_range(usm, range);
        return;
    }
    Command *command = BEGIN(READS(usm));
    CHECK(EXTENSION(clEnqueueMemcpyINTEL)(
        QUEUE(command), blocking(command), host_destination(command, range.size),
        usm->pointer + range.offset, range.size, EVENTS(command)));
    end(command);
}

void touch_usm(void) {
    Memory *usm = any_memory(USM, NULL);
    if (!usm->is_host_visible)
        return;
    await_memory(usm);
    Range range = any_range(usm);
    digest_data(usm->pointer, usm->size);
    randomise(usm->pointer + range.offset, range.size);
}

void advise_usm(void) {
    Memory *usm = any_memory(USM, NULL);
    size_t size = 0, answer_size = 0;
    CHECK(EXTENSION(clGetMemAllocInfoINTEL)(context, usm->pointer + pick(usm->size),
                                            CL_MEM_ALLOC_SIZE_INTEL, sizeof size, OR_NULL(&size),
                                            OR_NULL(&answer_size)));
    digest_number(size + answer_size);

    Command *command = BEGIN(WRITES(usm));
    cl_int result;
    if (maybe())
        result = EXTENSION(clEnqueueMemAdviseINTEL)(QUEUE(command), usm->pointer, usm->size, 0,
                                                    EVENTS(command));
    else
        result = EXTENSION(clEnqueueMigrateMemINTEL)(QUEUE(command), usm->pointer, usm->size,
                                                     CL_MIGRATE_MEM_OBJECT_HOST, EVENTS(command));
    /* Drivers differ in which hints they take. */
    end_or_replace(command, result);
}
