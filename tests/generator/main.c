/* A legal OpenCL program whose every choice comes from a seed. It prints a digest of all that it
 * reads. */
#include "generator.h"

#include <getopt.h>
#include <pthread.h>

_Thread_local Worker *me;

/* Each seed takes some of the groups, so that rare pairs of features meet often. */
static struct {
    const char *name;
    /* In how many of 16 seeds. */
    size_t share;
    bool is_enabled;
} groups[] = {
    {.name = "images", .share = 10},
    {.name = "svm", .share = 8},
    {.name = "usm", .share = 8},
    {.name = "sub-buffers", .share = 8},
    {.name = "callbacks", .share = 10},
    {.name = "user-events", .share = 8},
    {.name = "out-of-order", .share = 8},
    {.name = "threads", .share = 6},
    {.name = "command-buffers", .share = 6},
    {.name = "builds", .share = 4},
    {.name = "objects", .share = 8},
    {.name = "queries", .share = 8},
    {.name = "vendors", .share = 6},
    {.name = "uncapturable", .share = 1},
};

typedef struct {
    const char *name;
    void (*take)(void);
    size_t weight;
} Step;

static Step steps[96];
static size_t step_count, total_weight;
static const char *omitted;
static size_t omitted_count;
static bool is_verbose;

enum { MAX_WORKERS = 3, ROUNDS = 3, MEMORY_KEPT = 10 };

static Worker workers[MAX_WORKERS];
static size_t steps_in_round;

bool is_enabled(const char *name) {
    for (size_t i = 0; i < COUNT(groups); i++)
        if (strcmp(groups[i].name, name) == 0)
            return groups[i].is_enabled;
    require(false, name, 0, __FILE__, __LINE__);
    return false;
}

/* `list` has commas between its names, and may be null. */
static bool is_listed(const char *list, const char *name) {
    size_t length = strlen(name);
    for (const char *item = list; item && *item; item += strspn(item, ",")) {
        size_t item_length = strcspn(item, ",");
        if (item_length == length && strncmp(item, name, length) == 0)
            return true;
        item += item_length;
    }
    return false;
}

static void require_all_known(const char *list, size_t known) {
    size_t names = list && *list;
    for (const char *at = list; at && *at; at++)
        names += *at == ',';
    if (names == known)
        return;
    fprintf(stderr, "%s has a name that main.c does not list\n", list);
    exit(2);
}

static bool device_allows(const char *group) {
    if (strcmp(group, "svm") == 0)
        return device.svm;
    if (strcmp(group, "usm") == 0)
        return has_extension("cl_intel_unified_shared_memory");
    if (strcmp(group, "command-buffers") == 0)
        return has_extension("cl_khr_command_buffer");
    if (strcmp(group, "out-of-order") == 0)
        return device.queue_properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE &&
               !has_defect(NO_OUT_OF_ORDER_BARRIERS);
    return true;
}

/* `wanted` is a list of groups, `all`, or null to let the seed choose. */
static void choose_groups(const char *wanted) {
    bool takes_all = is_listed(wanted, "all");
    size_t known = takes_all;
    printf("groups:");
    for (size_t i = 0; i < COUNT(groups); i++) {
        bool is_chosen = pick(16) < groups[i].share;
        if (wanted)
            is_chosen = takes_all || is_listed(wanted, groups[i].name);
        known += is_listed(wanted, groups[i].name);
        groups[i].is_enabled = is_chosen && device_allows(groups[i].name);
        if (groups[i].is_enabled)
            printf(" %s", groups[i].name);
    }
    printf("\n");
    require_all_known(wanted, known);
}

#define offer(is_possible, weight, step) offer_step(is_possible, (Step){#step, step, weight})

static void offer_step(bool is_possible, Step step) {
    omitted_count += is_listed(omitted, step.name);
    if (!is_possible || is_listed(omitted, step.name))
        return;
    REQUIRE(step_count < COUNT(steps));
    steps[step_count++] = step;
    total_weight += step.weight;
}

static void offer_memory_steps(void) {
    offer(true, 2, make_buffer);
    offer(true, 8, write_buffer);
    offer(true, 10, read_buffer);
    offer(true, 5, copy_buffer);
    offer(true, 5, map_buffer);
    offer(!has_defect(NO_MIGRATION), 2, migrate);
    offer(!has_defect(TAKES_SOURCE_AT_ENQUEUE), 2, relay_through_host);
    offer(true, 1, use_pinned_staging);
    offer(true, 1, refresh_host_pointer);
    offer(true, 1, use_scratch_buffer);
    offer(is_enabled("sub-buffers"), 6, make_sub_buffers);

    bool images = is_enabled("images");
    offer(images, 2, make_image);
    offer(images, 5, write_image);
    offer(images, 8, read_image);
    offer(images, 3, copy_image);
    offer(images, 4, map_image);
    offer(images && !has_defect(NO_COPY_BETWEEN_IMAGE_AND_BUFFER), 5,
          copy_between_image_and_buffer);
    offer(images, 3, use_image_in_kernel);
    offer(images && has_extension("cl_khr_mipmap_image"), 2, use_mip_levels);
    offer(images && has_extension("cl_intel_planar_yuv"), 2, use_planes);

    bool svm = is_enabled("svm");
    offer(svm, 10, transfer_svm);
    offer(svm, 4, map_svm);
    offer(svm && device.version >= 210, 2, migrate_svm);
    offer(svm, 2, follow_svm_pointers);
    offer(svm, 1, wrap_svm_in_buffer);
    offer(is_enabled("usm"), 8, transfer_usm);
    offer(is_enabled("usm"), 4, touch_usm);
    offer(is_enabled("usm"), 3, advise_usm);
}

/* `mistake` may be null. A step that would leave room for doubt about it is not offered. */
static void offer_other_steps(const char *mistake) {
    offer(true, 8, launch_scramble);
    offer(true, 5, launch_blend);
    offer(true, 2, launch_task);
    offer(device.version >= 210, 2, clone_kernel);
    offer(true, 3, enqueue_marker);
    offer(true, 3, wait_for_something);
    offer(is_enabled("callbacks") && !has_defect(LOSES_LATE_CALLBACKS), 5, watch_event);

    bool command_buffers = is_enabled("command-buffers");
    offer(command_buffers, 8, run_command_buffer);
    /* cltap does not follow an update, so after one it takes any buffer for possibly written. */
    offer(command_buffers && has_extension("cl_khr_command_buffer_mutable_dispatch") &&
              !is_listed(mistake, "uninitialised-read"),
          2, update_command_buffer);
    offer(command_buffers && has_extension("cl_khr_command_buffer_multi_device"), 1,
          remap_command_buffer);

    bool builds = is_enabled("builds"), objects = is_enabled("objects");
    offer(builds, 3, rebuild_kernels);
    offer(builds, 1, fail_to_build);
    offer(builds && device.has_spirv, 2, use_spirv);
    offer(builds && device.has_built_in_kernels, 1, use_built_in_kernels);
    offer(objects, 3, replace_queue);
    offer(objects, 2, use_other_context);
    offer(objects, 2, retain_and_release);
    offer(objects && device.has_sub_devices, 1, use_sub_devices);
    offer(objects && !has_defect(NO_SET_QUEUE_PROPERTY), 1, set_queue_property);
    offer(objects && device.has_pipes, 1, use_pipe);

    bool queries = is_enabled("queries");
    offer(queries, 2, query_platform);
    offer(queries, 2, query_objects);
    offer(queries, 2, query_kernel);
    offer(queries, 1, look_up_functions);
    offer(queries && device.version >= 300 && !has_defect(ABORTS_IN_ABSENT_FEATURES), 1,
          probe_absent_features);

    bool vendors = is_enabled("vendors");
    offer(vendors && is_offered("clEnqueueNDCountKernelINTEL"), 2, use_intel_functions);
    offer(vendors && has_extension("cl_intel_accelerator"), 1, use_accelerator);
    offer(vendors && has_extension("cl_intel_sharing_format_query") &&
              has_extension("cl_intel_va_api_media_sharing"),
          1, ask_for_va_api_formats);
    offer(vendors && is_offered("clSetContentSizeBufferPoCL"), 1, set_content_size);

    bool uncapturable = is_enabled("uncapturable");
    /* A pending native kernel may change any host memory. */
    offer(uncapturable && device.has_native_kernels && !is_listed(mistake, "host-memory-changed"),
          3, launch_native);
    offer(uncapturable && device.svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER, 1, use_fine_grained_svm);
    offer(uncapturable && has_extension("cl_ext_buffer_device_address"), 1, use_device_address);
}

void take_step(void) {
    size_t ticket = pick(total_weight);
    const Step *step = steps;
    for (; ticket >= step->weight; step++)
        ticket -= step->weight;
    if (is_verbose)
        fprintf(stderr, "%016llx %s\n", (unsigned long long)me->digest, step->name);
    step->take();
}

static void *take_steps(void *worker) {
    me = worker;
    for (size_t i = 0; i < steps_in_round; i++) {
        take_step();
        release_surplus_memory(MEMORY_KEPT);
    }
    /* Another worker's calls may wait for the whole device. */
    open_gates();
    return NULL;
}

/* Each worker but the first moves to a new thread in each round, with its pending commands. */
static void run_round(size_t worker_count) {
    pthread_t threads[MAX_WORKERS];
    bool side_by_side = !has_defect(NOT_THREAD_SAFE);
    for (size_t i = 1; i < worker_count; i++) {
        REQUIRE(pthread_create(&threads[i], NULL, take_steps, &workers[i]) == 0);
        if (!side_by_side)
            pthread_join(threads[i], NULL);
    }
    take_steps(&workers[0]);
    for (size_t i = 1; i < worker_count && side_by_side; i++)
        pthread_join(threads[i], NULL);
}

static void start_worker(Worker *worker, cl_program program) {
    me = worker;
    for (int i = 0; i < QUEUES; i++)
        me->queues[i] = new_queue();
    make_kernels(program);
}

/* The last launch is always read back, so spoiling it must show. */
static void end_worker(Worker *worker) {
    me = worker;
    Memory *buffer = any_memory(BUFFER, NULL);
    scramble(buffer);
    Command *command = BEGIN(READS(buffer));
    CHECK(clEnqueueReadBuffer(QUEUE(command), buffer->mem, blocking(command), 0, buffer->size,
                              host_destination(command, buffer->size), EVENTS(command)));
    end(command);
    release_surplus_memory(0);
    await_everything();
    release_kernels();
    for (int i = 0; i < QUEUES; i++)
        release_queue(me->queues[i]);
    printf("digest: %016llx\n", (unsigned long long)me->digest);
}

typedef struct {
    uint64_t seed;
    size_t steps;
    const char *groups, *mistake;
} Options;

static Options read_options(int argc, char **argv) {
    const struct option known[] = {{"steps", required_argument, NULL, 's'},
                                   {"groups", required_argument, NULL, 'g'},
                                   {"mistake", required_argument, NULL, 'm'},
                                   {"no-data", no_argument, NULL, 'n'},
                                   {"omit", required_argument, NULL, 'o'},
                                   {"verbose", no_argument, NULL, 'v'},
                                   {0}};
    Options options = {.steps = 120};
    bool is_valid = true;
    device.runs_commands = true;
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 's')
            options.steps = strtoul(optarg, NULL, 10);
        else if (option == 'g')
            options.groups = optarg;
        else if (option == 'm' && can_make_mistake(optarg))
            options.mistake = optarg;
        else if (option == 'n')
            device.runs_commands = false;
        else if (option == 'o')
            omitted = optarg;
        else if (option == 'v')
            is_verbose = true;
        else
            is_valid = false;
    }
    if (!is_valid || optind != argc - 1) {
        fprintf(stderr, "usage: %s [OPTION...] SEED; README.md lists the options\n", argv[0]);
        exit(2);
    }
    options.seed = strtoull(argv[optind], NULL, 10);
    return options;
}

int main(int argc, char **argv) {
    Options options = read_options(argc, argv);
    me = &workers[0];
    me->random = options.seed;
    for (size_t i = 1; i < MAX_WORKERS; i++)
        workers[i].random = pick(SIZE_MAX);

    find_device();
    choose_groups(options.groups);
    offer_memory_steps();
    offer_other_steps(options.mistake);
    require_all_known(omitted, omitted_count);
    size_t worker_count = is_enabled("threads") ? 2 + pick(MAX_WORKERS - 1) : 1;
    steps_in_round = options.steps / ROUNDS / worker_count;

    context = new_context(device.id);
    void *table = random_bytes(BLOCK);
    constants =
        CREATE(clCreateBuffer, context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, BLOCK, table);
    cl_program program = build_from_source();
    for (size_t i = 0; i < worker_count; i++)
        start_worker(&workers[i], program);
    CHECK(clReleaseProgram(program));

    size_t mistaken_round = pick(ROUNDS);
    for (size_t round = 0; round < ROUNDS; round++) {
        run_round(worker_count);
        if (options.mistake && round == mistaken_round)
            make_mistake(options.mistake);
    }
    for (size_t i = 0; i < worker_count; i++)
        end_worker(&workers[i]);
    await_callbacks();
    CHECK(clReleaseMemObject(constants));
    CHECK(clReleaseContext(context));
    return 0;
}
