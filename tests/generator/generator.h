/* What the generator's files share. README.md gives the design. */
#ifndef GENERATOR_H
#define GENERATOR_H

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_0_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* basics.c: checks, choices, and the digest that the program prints */

void require(bool holds, const char *what, cl_int code, const char *file, int line);
void check(cl_int code, const char *what, const char *file, int line);
void *made(void *object, const char *what, const char *file, int line);
cl_int *error_place(void);

#define REQUIRE(condition) require(condition, #condition, 0, __FILE__, __LINE__)
#define CHECK(call) check(call, #call, __FILE__, __LINE__)
/* Calls a function whose last parameter is errcode_ret, with or without one. */
#define CREATE(function, ...) \
    made(function(__VA_ARGS__, error_place()), #function, __FILE__, __LINE__)

size_t pick(size_t choices);
bool maybe(void);
bool one_in(size_t times);
#define ONE_OF(array) ((array)[pick(COUNT(array))])
/* For a pointer that the specification lets be null. */
#define OR_NULL(pointer) (maybe() ? (pointer) : NULL)

void *random_bytes(size_t size);
void randomise(void *bytes, size_t size);
void digest(const void *bytes, size_t size);
void digest_number(uint64_t number);
/* For bytes that commands have made, which a driver with no hardware does not. */
void digest_data(const void *bytes, size_t size);
void pause_briefly(void);

/* Each callback that must run is announced, and reports, so that the program ends after all. */
void *expect_callback(void);
void callback_ran(void *user_data);
void await_callbacks(void);
/* Says that the program does something which no capture can hold. */
void announce_blind_spot(const char *what);

/* device.c: the device, and what it can do */

/* Legal things that a driver gets wrong without cltap. The generator leaves them out there. */
typedef enum {
    FLUSH_BLOCKS = 1 << 0,
    NOT_THREAD_SAFE = 1 << 1,
    IGNORES_NEW_IMAGE_PITCHES = 1 << 2,
    ABORTS_IN_ABSENT_FEATURES = 1 << 3,
    NO_WAIT_FOR_EVENTS_COMMAND = 1 << 4,
    NO_SEPARATE_LINKING = 1 << 5,
    NO_BINARIES = 1 << 6,
    NO_SHAPED_COPY_OF_SUB_BUFFERS = 1 << 7,
    NO_BUFFER_IMAGES = 1 << 8,
    LOSES_LATE_CALLBACKS = 1 << 9,
    NO_OUT_OF_ORDER_BARRIERS = 1 << 10,
    REFUSES_NULL_DEVICE = 1 << 11,
    FINISH_RETURNS_EARLY = 1 << 12,
    /* An event has times before its command is complete. */
    PROFILES_EARLY = 1 << 13,
    KERNELS_DO_NOT_KEEP_PROGRAM = 1 << 14,
    BLOCKING_WRITE_RETURNS_EARLY = 1 << 15,
    QUEUES_DO_NOT_KEEP_DEVICE = 1 << 16,
    TAKES_RECORDED_ARGUMENTS_LATE = 1 << 17,
    NO_SET_QUEUE_PROPERTY = 1 << 18,
    NEEDS_PLATFORM = 1 << 19,
    /* A transfer may still use host memory when only a later command's end shows it complete. */
    TRANSFERS_OUTLAST_LATER_COMMANDS = 1 << 20,
    TAKES_SOURCE_AT_ENQUEUE = 1 << 21,
    NO_MIGRATION = 1 << 22,
    NO_COPY_BETWEEN_IMAGE_AND_BUFFER = 1 << 23,
    NO_BUFFER_ARGUMENT_AFTER_SVM = 1 << 24,
    MAPS_WRONG_LAYER = 1 << 25,
} Defect;

typedef struct {
    cl_platform_id platform;
    cl_device_id id;
    /* 120 for OpenCL 1.2. */
    int version;
    cl_command_queue_properties queue_properties;
    cl_device_svm_capabilities svm;
    size_t sub_buffer_alignment;
    bool has_native_kernels, has_spirv, has_sub_groups, has_sub_devices, has_built_in_kernels;
    bool has_timers, has_pipes, runs_commands;
    Defect defects;
} Device;

extern Device device;
extern cl_context context;

void find_device(void);
bool has_extension(const char *name);
cl_version extension_version(const char *name);
bool has_defect(Defect defect);
/* For a parameter that may be null where there is one device. */
cl_device_id optional_device(void);
bool is_offered(const char *name);
void *look_up(const char *name);
/* An extension's function, with the type that the headers give it. */
#define EXTENSION(name) ((name##_fn)look_up(#name))
/* The same for one that older headers lack or declare otherwise. Arguments need exact types. */
#define UNTYPED(name) ((cl_int(*)())look_up(#name))

/* memory.c: the memory that commands work on */

typedef enum { BUFFER, IMAGE, SVM, USM, HOST } Kind;

typedef struct {
    cl_mem_object_type type;
    cl_image_format format;
    size_t pixel;
    /* As a region gives it: a 1D array's layers are its second number. */
    size_t extent[3];
} Shape;

typedef struct Memory {
    Kind kind;
    cl_mem mem;
    char *pointer;
    size_t size;
    Shape shape;
    /* The memory that owns its bytes, which may be itself, and where it begins there. */
    struct Memory *root;
    size_t offset;
    /* The host may touch it with no map. */
    bool is_host_visible;
    bool is_mapped;
} Memory;

/* Every buffer and allocation has a multiple of this size. */
enum { BLOCK = 1024 };

/* Never written, and read by all threads. */
extern cl_mem constants;

Memory *add_memory(Memory memory);
void forget_memory(Memory *memory);
/* Memory that is not mapped and shares no byte with `other`, which may be null. */
Memory *any_memory(Kind kind, const Memory *other);
void release_memory(Memory *memory);
void release_surplus_memory(size_t keep);
size_t any_size(void);
void *lend_host_memory(size_t size);
void return_when_destroyed(cl_mem mem, void *host);
void unmap(Memory *memory, void *mapped);
/* Takes other steps while `memory` stays mapped. */
void while_mapped(Memory *memory);

typedef struct {
    size_t offset, size;
} Range;

/* Whole 16-byte units of the memory. */
Range any_range(const Memory *memory);
/* A place for `size` bytes. */
size_t any_offset(const Memory *memory, size_t size);

/* order.c: queues, and commands that always come after those that they conflict with */

typedef uint64_t CommandSet;

typedef struct {
    /* Null once released. */
    cl_command_queue handle;
    cl_command_queue_properties properties;
    /* What every new command here comes after. */
    CommandSet after;
    bool needs_flush;
} Queue;

typedef struct {
    Memory *memory;
    bool writes;
} Use;

#define READS(memory) ((Use){memory, false})
#define WRITES(memory) ((Use){memory, true})

enum { MAX_USES = 6, MAX_COMMANDS = 64, QUEUES = 3, MAX_MEMORY = 64 };

typedef struct {
    Queue *queue;
    Use uses[MAX_USES];
    CommandSet after;
    cl_event event;
    cl_event *event_place;
    cl_event waits[MAX_COMMANDS + 1];
    cl_uint wait_count;
    /* A user event that holds it back. */
    cl_event gate;
    bool is_gate_open, is_blocking;
    /* Host memory that it reads or fills, which is freed once it is known to be complete. */
    void *host;
    size_t host_size;
    bool fills_host;
    /* It reads or fills host memory that its step keeps. */
    bool borrows_host;
} Command;

/* An enqueue is BEGIN, the call with QUEUE and EVENTS among its arguments, and end. */
Command *begin_on(Queue *queue, const Use uses[MAX_USES]);
#define BEGIN(...) begin_on(any_queue(), (Use[MAX_USES]){__VA_ARGS__})
#define QUEUE(command) (command)->queue->handle
#define EVENTS(command) \
    (command)->wait_count, (command)->wait_count ? (command)->waits : NULL, (command)->event_place
void end(Command *command);
/* Ends it and waits for it. */
void end_and_await(Command *command);
/* Ends a command that a driver may refuse. A barrier then takes its place. */
void end_or_replace(Command *command, cl_int result);

/* The value for a `blocking` parameter. */
cl_bool blocking(Command *command), blocking_write(Command *command);
void *host_source(Command *command, size_t size);
void *host_destination(Command *command, size_t size);

Queue *any_queue(void);
void flush(Queue *queue);
void open_gates(void);
/* Waits for every command that uses the memory. */
void await_memory(const Memory *memory);
void await_everything(void);
void release_queue(Queue *queue);

/* main.c: a worker is a line of steps with its own queues, memory and kernels */

typedef enum { SCRAMBLE, BLEND, SERIAL, PAINT, SAMPLE, FOLLOW, KERNELS } KernelName;

typedef enum {
    NO_MISTAKE,
    /* Commands neither wait for others nor block, and each takes all of its memory. */
    DROP_WAITS,
    DROP_FLUSHES,
} Lapse;

typedef struct {
    uint64_t random, digest;
    Queue *queues[QUEUES];
    /* If set, every command goes there. */
    Queue *only_queue;
    Command commands[MAX_COMMANDS];
    CommandSet pending;
    Memory *memory[MAX_MEMORY];
    size_t memory_count;
    cl_kernel kernels[KERNELS];
    int open_maps;
    Lapse lapse;
} Worker;

extern _Thread_local Worker *me;

void take_step(void);
bool is_enabled(const char *group);

/* The steps, by file */

Memory *new_buffer(void);
void make_buffer(void), make_sub_buffers(void), write_buffer(void), read_buffer(void);
void copy_buffer(void), map_buffer(void), migrate(void), relay_through_host(void);
void use_pinned_staging(void), refresh_host_pointer(void), use_scratch_buffer(void);
void write_to_buffer(Memory *buffer), read_from_buffer(Memory *buffer);

typedef struct {
    size_t origin[3], region[3], row_pitch, slice_pitch;
} Rect;
Rect any_rect_region(void);
Rect place_rect(Rect rect);
bool can_copy_rect(const Memory *from, const Memory *to);

Memory *new_image(void), *new_image_like(const Shape *shape);
void make_image(void), write_image(void), read_image(void), copy_image(void), map_image(void);
void copy_between_image_and_buffer(void), use_image_in_kernel(void);
void use_mip_levels(void), use_planes(void);
void write_to_image(Memory *image), read_from_image(Memory *image);
Rect any_image_rect(const Memory *image);

Memory *new_svm(void), *new_usm(void);
void free_svm(Memory *svm), free_usm(Memory *usm);
void transfer_svm(void), map_svm(void), migrate_svm(void), follow_svm_pointers(void);
void wrap_svm_in_buffer(void), use_fine_grained_svm(void);
void transfer_usm(void), touch_usm(void), advise_usm(void);
void write_to_svm(Memory *svm), read_from_svm(Memory *svm);

cl_program build_from_source(void), program_of_kernels(void);
void make_kernels(cl_program program), release_kernels(void);
void rebuild_kernels(void), clone_kernel(void), use_spirv(void), use_built_in_kernels(void);
void fail_to_build(void);

void set_memory_argument(cl_kernel kernel, cl_uint index, const Memory *memory);
void set_number_argument(cl_kernel kernel, cl_uint index, cl_uint number);
/* A buffer, or an allocation where those are enabled. */
Memory *any_linear_memory(const Memory *other);
void scramble(Memory *memory);
void launch_scramble(void), launch_blend(void), launch_task(void), launch_native(void);

void run_command_buffer(void), update_command_buffer(void), remap_command_buffer(void);

cl_context new_context(cl_device_id id);
Queue *new_queue(void);
cl_sampler new_sampler(void);
void replace_queue(void), use_other_context(void), use_sub_devices(void), retain_and_release(void);
void enqueue_marker(void), watch_event(void), wait_for_something(void);
void set_queue_property(void), use_pipe(void);

void look_up_functions(void), use_intel_functions(void), use_accelerator(void);
void ask_for_va_api_formats(void), set_content_size(void), use_device_address(void);

void query_platform(void), query_objects(void), query_kernel(void), probe_absent_features(void);
void query_event(cl_event event), query_program(cl_program program);

/* mistakes.c */
bool can_make_mistake(const char *name);
void make_mistake(const char *name);

#endif
