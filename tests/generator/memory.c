/* A worker's pool of buffers, images and allocations. Every byte of each has been set. */
#include "generator.h"

cl_mem constants;

Memory *add_memory(Memory memory) {
    /* Never freed, since pending commands and sub-buffers point to it. */
    Memory *added = malloc(sizeof *added);
    REQUIRE(added && me->memory_count < MAX_MEMORY);
    *added = memory;
    if (!added->root)
        added->root = added;
    return me->memory[me->memory_count++] = added;
}

void forget_memory(Memory *memory) {
    for (size_t i = 0; i < me->memory_count; i++)
        if (me->memory[i] == memory)
            me->memory[i] = me->memory[--me->memory_count];
}

Memory *any_memory(Kind kind, const Memory *other) {
    Memory *candidates[MAX_MEMORY];
    size_t count = 0;
    for (size_t i = 0; i < me->memory_count; i++) {
        Memory *memory = me->memory[i];
        bool is_apart = !other || other->root != memory->root;
        if (memory->kind == kind && is_apart && !memory->root->is_mapped)
            candidates[count++] = memory;
    }
    if (count > 0 && (me->lapse || !one_in(10)))
        return candidates[pick(count)];
    Memory *(*const create[])(void) = {new_buffer, new_image, new_svm, new_usm};
    return create[kind]();
}

/* A buffer or an image may go while commands use it. */
void release_memory(Memory *memory) {
    forget_memory(memory);
    if (memory->kind == SVM)
        free_svm(memory);
    else if (memory->kind == USM)
        free_usm(memory);
    else
        CHECK(clReleaseMemObject(memory->mem));
}

void release_surplus_memory(size_t keep) {
    while (me->memory_count > keep)
        release_memory(me->memory[pick(me->memory_count)]);
}

size_t any_size(void) {
    /* Now and then larger than one piece of a capture. */
    return BLOCK * (one_in(40) ? 300 : 1 + pick(8));
}

Range any_range(const Memory *memory) {
    if (me->lapse || one_in(3))
        return (Range){0, memory->size};
    size_t size = 16 * (1 + pick(memory->size / 16));
    return (Range){any_offset(memory, size), size};
}

size_t any_offset(const Memory *memory, size_t size) {
    return me->lapse ? 0 : 16 * pick((memory->size - size) / 16 + 1);
}

/* For CL_MEM_USE_HOST_PTR. */
void *lend_host_memory(size_t size) {
    void *host = aligned_alloc(4096, (size + 4095) / 4096 * 4096);
    REQUIRE(host);
    randomise(host, size);
    return host;
}

static void CL_CALLBACK free_host_memory(cl_mem mem, void *host) {
    REQUIRE(mem);
    free(host);
}

/* `host` may be null. Without the callback it is never freed. */
void return_when_destroyed(cl_mem mem, void *host) {
    if (is_enabled("callbacks") && maybe())
        CHECK(clSetMemObjectDestructorCallback(mem, free_host_memory, host));
}

void unmap(Memory *memory, void *mapped) {
    Command *command = BEGIN(WRITES(memory));
    CHECK(clEnqueueUnmapMemObject(QUEUE(command), memory->mem, mapped, EVENTS(command)));
    end(command);
}

void while_mapped(Memory *memory) {
    if (me->open_maps > 1 || me->lapse)
        return;
    memory->root->is_mapped = true;
    me->open_maps++;
    for (size_t steps = pick(3); steps > 0; steps--)
        take_step();
    me->open_maps--;
    memory->root->is_mapped = false;
}
