/* Steps on shared virtual memory. */
#include "generator.h"

static void fill(Memory *svm, Range range, const void *pattern, size_t pattern_size) {
    Command *command = BEGIN(WRITES(svm));
    CHECK(clEnqueueSVMMemFill(QUEUE(command), svm->pointer + range.offset, pattern, pattern_size,
                              range.size, EVENTS(command)));
    end(command);
}

static void set_range(Memory *svm, Range range) {
    if (maybe()) {
        char pattern[16];
        randomise(pattern, sizeof pattern);
        fill(svm, range, pattern, 1 << pick(5));
        return;
    }
    Command *command = BEGIN(WRITES(svm));
    CHECK(clEnqueueSVMMemcpy(QUEUE(command), blocking(command), svm->pointer + range.offset,
                             host_source(command, range.size), range.size, EVENTS(command)));
    end(command);
}

static Memory *allocate(cl_svm_mem_flags flags) {
    size_t size = any_size();
    char *pointer = clSVMAlloc(context, CL_MEM_READ_WRITE | flags, size, maybe() ? 0 : 64);
    REQUIRE(pointer);
    return add_memory((Memory){.kind = SVM, .pointer = pointer, .size = size});
}

Memory *new_svm(void) {
    Memory *svm = allocate(0);
    set_range(svm, (Range){0, svm->size});
    return svm;
}

static void CL_CALLBACK free_pointers(cl_command_queue queue, cl_uint count, void **pointers,
                                      void *user_data) {
    REQUIRE(queue && count == 1);
    clSVMFree(context, pointers[0]);
    callback_ran(user_data);
}

static void CL_CALLBACK keep_pointers(cl_command_queue queue, cl_uint count, void **pointers,
                                      void *user_data) {
    REQUIRE(queue && count == 1 && pointers[0]);
    callback_ran(user_data);
}

void free_svm(Memory *svm) {
    size_t way = pick(is_enabled("callbacks") ? 4 : 2);
    if (way > 0) {
        Command *command = BEGIN(WRITES(svm));
        /* Intel's GPU driver reads the list when the command runs, so the list must last. */
        CHECK(clEnqueueSVMFree(QUEUE(command), 1, (void **)&svm->pointer,
                               way == 1   ? NULL
                               : way == 2 ? free_pointers
                                          : keep_pointers,
                               way == 1 ? NULL : expect_callback(), EVENTS(command)));
        end(command);
    }
    /* A pool hands the allocation out again. */
    if (way == 3)
        read_from_svm(svm);
    if (way == 0 || way == 3) {
        await_memory(svm);
        clSVMFree(context, svm->pointer);
    }
}

void write_to_svm(Memory *svm) {
    set_range(svm, any_range(svm));
}

void read_from_svm(Memory *svm) {
    Range range = any_range(svm);
    Command *command = BEGIN(READS(svm));
    CHECK(clEnqueueSVMMemcpy(QUEUE(command), blocking(command),
                             host_destination(command, range.size), svm->pointer + range.offset,
                             range.size, EVENTS(command)));
    end(command);
}

static void copy_to(Memory *to) {
    Memory *from = any_memory(SVM, to);
    size_t size = any_range(from->size < to->size ? from : to).size;
    Command *command = BEGIN(READS(from), WRITES(to));
    CHECK(clEnqueueSVMMemcpy(QUEUE(command), blocking(command), to->pointer + any_offset(to, size),
                             from->pointer + any_offset(from, size), size, EVENTS(command)));
    end(command);
}

void transfer_svm(void) {
    void (*const ways[])(Memory *) = {write_to_svm, read_from_svm, read_from_svm, copy_to};
    ONE_OF(ways)(any_memory(SVM, NULL));
}

static void map_range(Memory *svm, cl_map_flags flags, Range range) {
    Command *command = BEGIN(WRITES(svm));
    CHECK(clEnqueueSVMMap(QUEUE(command), blocking(command), flags, svm->pointer + range.offset,
                          range.size, EVENTS(command)));
    end_and_await(command);
}

static void unmap_range(Memory *svm, Range range) {
    Command *command = BEGIN(WRITES(svm));
    CHECK(clEnqueueSVMUnmap(QUEUE(command), svm->pointer + range.offset, EVENTS(command)));
    end(command);
}

void map_svm(void) {
    Memory *svm = any_memory(SVM, NULL);
    Range range = any_range(svm);
    cl_map_flags flags = CL_MAP_READ | (maybe() ? CL_MAP_WRITE : 0);
    map_range(svm, flags, range);
    digest_data(svm->pointer + range.offset, range.size);
    while_mapped(svm);
    if (flags & CL_MAP_WRITE)
        randomise(svm->pointer + range.offset, 1 + pick(range.size));
    unmap_range(svm, range);
}

void migrate_svm(void) {
    Memory *svm = any_memory(SVM, NULL);
    const void *pointer = svm->pointer;
    Command *command = BEGIN(WRITES(svm));
    CHECK(clEnqueueSVMMigrateMem(QUEUE(command), 1, &pointer, OR_NULL(&svm->size),
                                 maybe() ? CL_MIGRATE_MEM_OBJECT_HOST : 0, EVENTS(command)));
    end(command);
}

/* A kernel reaches one allocation through a pointer that another holds. */
void follow_svm_pointers(void) {
    Memory *target = any_memory(SVM, NULL), *table = allocate(0);
    /* It holds addresses, which differ between runs, so no other step may read it. */
    forget_memory(table);
    table->size = BLOCK;
    void *base = target->pointer, *end_of_target = target->pointer + target->size;
    Range first = {0, sizeof(void *)};
    if (maybe()) {
        fill(table, first, &end_of_target, sizeof end_of_target);
    } else {
        map_range(table, CL_MAP_WRITE, first);
        memcpy(table->pointer, &end_of_target, sizeof end_of_target);
        unmap_range(table, first);
    }
    /* The kernel keeps the list of pointers, so it must not outlive them. */
    cl_kernel kernel = CREATE(clCreateKernel, program_of_kernels(), "follow");
    set_memory_argument(kernel, 0, table);
    CHECK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof base, &base));

    Command *command = BEGIN(READS(table), WRITES(target));
    CHECK(clEnqueueNDRangeKernel(QUEUE(command), kernel, 1, NULL, &(size_t){64}, NULL,
                                 EVENTS(command)));
    end(command);
    CHECK(clReleaseKernel(kernel));
    await_memory(table);
    clSVMFree(context, table->pointer);
}

/* With CL_MEM_USE_HOST_PTR, the buffer and the allocation are the same memory. */
void wrap_svm_in_buffer(void) {
    Memory *svm = any_memory(SVM, NULL);
    await_memory(svm);
    cl_mem mem = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, svm->size, svm->pointer);
    Memory *buffer =
        add_memory((Memory){.kind = BUFFER, .mem = mem, .size = svm->size, .root = svm});
    scramble(buffer);
    read_from_svm(svm);
    await_memory(svm);
    release_memory(buffer);
}

void use_fine_grained_svm(void) {
    announce_blind_spot("fine-grained SVM");
    Memory *svm = allocate(CL_MEM_SVM_FINE_GRAIN_BUFFER);
    randomise(svm->pointer, svm->size);
    scramble(svm);
    await_memory(svm);
    digest_data(svm->pointer, svm->size);
}
