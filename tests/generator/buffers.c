/* Steps on buffers. */
#include "generator.h"

static cl_mem create_buffer(cl_mem_flags flags, size_t size, void *host) {
    const cl_mem_properties none[] = {0};
    if (has_extension("cl_intel_create_buffer_with_properties") && one_in(3))
        return CREATE(EXTENSION(clCreateBufferWithPropertiesINTEL), context, OR_NULL(none), flags,
                      size, host);
    if (device.version >= 300 && maybe())
        return CREATE(clCreateBufferWithProperties, context, OR_NULL(none), flags, size, host);
    return CREATE(clCreateBuffer, context, flags, size, host);
}

static Memory *add_buffer(cl_mem_flags flags, size_t size, void *host) {
    return add_memory(
        (Memory){.kind = BUFFER, .mem = create_buffer(flags, size, host), .size = size});
}

static void fill(Memory *buffer, Range range) {
    char pattern[16];
    randomise(pattern, sizeof pattern);
    Command *command = BEGIN(WRITES(buffer));
    CHECK(clEnqueueFillBuffer(QUEUE(command), buffer->mem, pattern, 1 << pick(5), range.offset,
                              range.size, EVENTS(command)));
    end(command);
}

static void write_range(Memory *buffer, Range range) {
    Command *command = BEGIN(WRITES(buffer));
    CHECK(clEnqueueWriteBuffer(QUEUE(command), buffer->mem, blocking_write(command), range.offset,
                               range.size, host_source(command, range.size), EVENTS(command)));
    end(command);
}

static void read_range(Memory *buffer, Range range) {
    Command *command = BEGIN(READS(buffer));
    CHECK(clEnqueueReadBuffer(QUEUE(command), buffer->mem, blocking(command), range.offset,
                              range.size, host_destination(command, range.size), EVENTS(command)));
    end(command);
}

static char *map(Memory *buffer, cl_map_flags flags, Range range) {
    Command *command = BEGIN({buffer, flags != CL_MAP_READ});
    char *mapped = CREATE(clEnqueueMapBuffer, QUEUE(command), buffer->mem, blocking(command), flags,
                          range.offset, range.size, EVENTS(command));
    end_and_await(command);
    return mapped;
}

static void use_mapped(Memory *buffer, cl_map_flags flags, Range range) {
    char *mapped = map(buffer, flags, range);
    if (flags & CL_MAP_READ)
        digest_data(mapped, range.size);
    while_mapped(buffer);
    if (flags == CL_MAP_WRITE_INVALIDATE_REGION)
        randomise(mapped, range.size);
    else if (flags & CL_MAP_WRITE)
        randomise(mapped, 1 + pick(range.size));
    unmap(buffer, mapped);
}

Memory *new_buffer(void) {
    size_t size = any_size(), way = pick(5);
    cl_mem_flags flags =
        (maybe() ? CL_MEM_READ_WRITE : 0) | (one_in(3) ? CL_MEM_ALLOC_HOST_PTR : 0);
    void *host = way == 0 ? lend_host_memory(size) : NULL;
    Memory *buffer;
    if (way == 0) {
        buffer = add_buffer(CL_MEM_USE_HOST_PTR, size, host);
    } else if (way == 1) {
        void *content = random_bytes(size);
        buffer = add_buffer(flags | CL_MEM_COPY_HOST_PTR, size, content);
        free(content);
    } else {
        buffer = add_buffer(flags, size, NULL);
    }
    return_when_destroyed(buffer->mem, host);

    if (way == 2)
        fill(buffer, (Range){0, size});
    else if (way == 3)
        write_range(buffer, (Range){0, size});
    else if (way == 4) {
        char *mapped = map(buffer, CL_MAP_WRITE_INVALIDATE_REGION, (Range){0, size});
        randomise(mapped, size);
        unmap(buffer, mapped);
    }
    return buffer;
}

void make_buffer(void) {
    new_buffer();
}

void make_sub_buffers(void) {
    Memory *parent = any_memory(BUFFER, NULL);
    size_t unit = device.sub_buffer_alignment, units = parent->size / unit;
    if (parent->root != parent || units == 0)
        return;
    for (int i = 0; i < 2; i++) {
        size_t first = pick(units);
        cl_buffer_region region = {first * unit, (1 + pick(units - first)) * unit};
        cl_mem mem = CREATE(clCreateSubBuffer, parent->mem, maybe() ? CL_MEM_READ_WRITE : 0,
                            CL_BUFFER_CREATE_TYPE_REGION, &region);
        add_memory((Memory){.kind = BUFFER,
                            .mem = mem,
                            .size = region.size,
                            .root = parent,
                            .offset = region.origin});
    }
}

Rect any_rect_region(void) {
    return (Rect){.region = {1 + pick(24), 1 + pick(4), 1 + pick(3)}};
}

/* Gives the region an origin and pitches, within one BLOCK. */
Rect place_rect(Rect rect) {
    if (me->lapse || one_in(4))
        return rect;
    for (int i = 0; i < 3; i++)
        rect.origin[i] = pick(i == 0 ? 8 : 2);
    rect.row_pitch = rect.origin[0] + rect.region[0] + pick(8);
    rect.slice_pitch = rect.row_pitch * (rect.origin[1] + rect.region[1] + pick(2));
    return rect;
}

static void transfer_rect(Memory *buffer, bool writes) {
    Rect region = any_rect_region(), inside = place_rect(region), host = place_rect(region);
    Command *command = BEGIN({buffer, writes});
    if (writes)
        CHECK(clEnqueueWriteBufferRect(QUEUE(command), buffer->mem, blocking_write(command),
                                       inside.origin, host.origin, region.region, inside.row_pitch,
                                       inside.slice_pitch, host.row_pitch, host.slice_pitch,
                                       host_source(command, BLOCK), EVENTS(command)));
    else
        CHECK(clEnqueueReadBufferRect(QUEUE(command), buffer->mem, blocking(command), inside.origin,
                                      host.origin, region.region, inside.row_pitch,
                                      inside.slice_pitch, host.row_pitch, host.slice_pitch,
                                      host_destination(command, BLOCK), EVENTS(command)));
    end(command);
}

void write_to_buffer(Memory *buffer) {
    size_t way = pick(3);
    if (way == 0)
        fill(buffer, any_range(buffer));
    else if (way == 1)
        write_range(buffer, any_range(buffer));
    else
        transfer_rect(buffer, true);
}

void read_from_buffer(Memory *buffer) {
    if (one_in(3))
        transfer_rect(buffer, false);
    else
        read_range(buffer, any_range(buffer));
}

void write_buffer(void) {
    write_to_buffer(any_memory(BUFFER, NULL));
}

void read_buffer(void) {
    read_from_buffer(any_memory(BUFFER, NULL));
}

bool can_copy_rect(const Memory *from, const Memory *to) {
    return !has_defect(NO_SHAPED_COPY_OF_SUB_BUFFERS) || (from == from->root && to == to->root);
}

void copy_buffer(void) {
    Memory *from = any_memory(BUFFER, NULL), *to = any_memory(BUFFER, from);
    Command *command = BEGIN(READS(from), WRITES(to));
    if (maybe() || !can_copy_rect(from, to)) {
        size_t size = any_range(from->size < to->size ? from : to).size;
        CHECK(clEnqueueCopyBuffer(QUEUE(command), from->mem, to->mem, any_offset(from, size),
                                  any_offset(to, size), size, EVENTS(command)));
    } else {
        Rect region = any_rect_region(), source = place_rect(region), target = place_rect(region);
        CHECK(clEnqueueCopyBufferRect(QUEUE(command), from->mem, to->mem, source.origin,
                                      target.origin, region.region, source.row_pitch,
                                      source.slice_pitch, target.row_pitch, target.slice_pitch,
                                      EVENTS(command)));
    }
    end(command);
}

void map_buffer(void) {
    const cl_map_flags flags[] = {CL_MAP_READ, CL_MAP_WRITE, CL_MAP_READ | CL_MAP_WRITE,
                                  CL_MAP_WRITE_INVALIDATE_REGION};
    Memory *buffer = any_memory(BUFFER, NULL);
    use_mapped(buffer, ONE_OF(flags), any_range(buffer));
}

void migrate(void) {
    Memory *first = any_memory(BUFFER, NULL), *second = any_memory(BUFFER, first);
    cl_mem mems[] = {first->mem, second->mem};
    Command *command = BEGIN(WRITES(first->root), WRITES(second->root));
    CHECK(clEnqueueMigrateMemObjects(QUEUE(command), 1 + pick(2), mems,
                                     maybe() ? CL_MIGRATE_MEM_OBJECT_HOST : 0, EVENTS(command)));
    end(command);
}

/* A read fills host memory that a write then takes, and the host waits for neither. */
void relay_through_host(void) {
    Memory *from = any_memory(BUFFER, NULL), *to = any_memory(BUFFER, NULL);
    Memory *host =
        add_memory((Memory){.kind = HOST, .pointer = random_bytes(BLOCK), .size = BLOCK});
    forget_memory(host);

    Command *command = BEGIN(READS(from), WRITES(host));
    CHECK(clEnqueueReadBuffer(QUEUE(command), from->mem, CL_FALSE, any_offset(from, BLOCK), BLOCK,
                              host->pointer, EVENTS(command)));
    end(command);

    command = BEGIN(READS(host), WRITES(to));
    command->host = host->pointer;
    CHECK(clEnqueueWriteBuffer(QUEUE(command), to->mem, CL_FALSE, any_offset(to, BLOCK), BLOCK,
                               host->pointer, EVENTS(command)));
    end(command);
}

/* Moves BLOCK bytes between the buffer and `host`, and waits. */
static void transfer_block(Memory *buffer, void *host, bool writes) {
    Command *command = BEGIN(WRITES(buffer));
    command->borrows_host = true;
    if (writes)
        CHECK(clEnqueueWriteBuffer(QUEUE(command), buffer->mem, blocking_write(command), 0, BLOCK,
                                   host, EVENTS(command)));
    else
        CHECK(clEnqueueReadBuffer(QUEUE(command), buffer->mem, blocking(command), 0, BLOCK, host,
                                  EVENTS(command)));
    end_and_await(command);
}

static void round_trips(Memory *buffer, void *host) {
    for (int i = 0; i < 2; i++) {
        randomise(host, BLOCK);
        transfer_block(buffer, host, true);
        scramble(buffer);
        await_memory(buffer);
        transfer_block(buffer, host, false);
        digest_data(host, BLOCK);
    }
}

/* The vendors' advice for fast transfers: a buffer that stays mapped serves as host memory. */
void use_pinned_staging(void) {
    Memory *buffer = any_memory(BUFFER, NULL);
    Memory *pinned = add_buffer(CL_MEM_ALLOC_HOST_PTR, BLOCK, NULL);
    void *mapped = map(pinned, CL_MAP_READ | CL_MAP_WRITE, (Range){0, BLOCK});
    round_trips(buffer, mapped);
    unmap(pinned, mapped);
}

/* The specification's way to keep host_ptr current with no map: write from it, and read to it. */
void refresh_host_pointer(void) {
    void *host = lend_host_memory(BLOCK);
    round_trips(add_buffer(CL_MEM_USE_HOST_PTR, BLOCK, host), host);
}

/* Only its first half is ever set, or used. */
void use_scratch_buffer(void) {
    Memory *scratch = add_buffer(0, 2 * BLOCK, NULL);
    scratch->size = BLOCK;
    write_range(scratch, (Range){0, BLOCK});
    scramble(scratch);
    read_from_buffer(scratch);
    release_memory(scratch);
}
