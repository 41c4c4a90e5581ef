#define _POSIX_C_SOURCE 200809L
#include "support.h"

#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { DIFFERS = 1, CANNOT_RUN = 2, MAX_LISTED = 64, MAX_THREADS = 4096 };

cl_platform_id platform;
cl_device_id device;
_Thread_local cl_int status;

/* The first difference in data, while it may yet turn out to lie in bytes that nothing has set. */
static char suspicion[1600];
static unsigned char next_mark, mark, *differed;
static size_t comparisons;
static int has_unset_memory, is_recorded_device;

/* The steps are taken once, and again for each doubt about the data. */
static enum { FIRST_RUN = 1, READS_AGAIN, OUTPUTS_AGAIN, OUTPUTS_ONCE_MORE } current_run;
static const unsigned char output_marks[2] = {0xa5, 0x5a};
/* Each comparison of a kernel's output: whether the first two runs found it wrong, and how. */
static struct output {
    int was_wrong, was_wrong_again;
    uint64_t digest;
} *outputs;
static size_t output_count, compared_outputs, wrong_outputs, varying_outputs, compared_reads;

static const char *gap_in_recording;
static int moves_data = 1;

static _Noreturn void stop(int exit_status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs(suspicion, stdout);
    fputs(exit_status == DIFFERS ? "FAIL: " : "cannot run: ", stdout);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
    if (exit_status == DIFFERS && gap_in_recording) {
        printf("NO VERDICT: %s\n", gap_in_recording);
        exit_status = CANNOT_RUN;
    }
    fflush(stdout);
    /* Commands may be pending, which some drivers' exit handlers do not survive. */
    _Exit(exit_status);
}

static void *resize(void *memory, size_t size) {
    if (!(memory = realloc(memory, size)))
        stop(CANNOT_RUN, "out of memory");
    return memory;
}

static void pause_briefly(void) {
    nanosleep(&(struct timespec){0, 100000}, NULL);
}

static void choose_device(const char *wanted, const char *preferred) {
    cl_platform_id platforms[MAX_LISTED] = {0};
    char name[256] = "", driver[256] = "", number[16];
    int index = 0, best = 0;
    clGetPlatformIDs(MAX_LISTED, platforms, NULL);
    for (int p = 0; p < MAX_LISTED && platforms[p]; p++) {
        cl_device_id devices[MAX_LISTED] = {0};
        clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_LISTED, devices, NULL);
        for (int d = 0; d < MAX_LISTED && devices[d]; d++) {
            clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name - 1, name, NULL);
            snprintf(number, sizeof number, "%d", index++);
            int fit = !wanted                  ? 1 + !strcmp(name, preferred)
                      : !strcmp(wanted, number) ? 2
                                                : strlen(wanted) > 2 && strstr(name, wanted);
            if (fit > best)
                best = fit, platform = platforms[p], device = devices[d];
        }
    }
    if (!device)
        stop(CANNOT_RUN, "no such OpenCL device");
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof driver - 1, driver, NULL);
    is_recorded_device = !strcmp(name, preferred);
    printf("%s, driver %s\n", name, driver);
    fflush(stdout);
}

static void take_steps(void (*steps)(void), int which_run, unsigned char with_mark) {
    current_run = which_run, mark = with_mark;
    *suspicion = 0, comparisons = 0, output_count = 0;
    steps();
}

int run(int argc, char **argv, const char *preferred, void (*steps)(void)) {
    choose_device(argc > 1 ? argv[1] : NULL, preferred);
    take_steps(steps, FIRST_RUN, 0);
    if (*suspicion) {
        take_steps(steps, READS_AGAIN, next_mark);
        puts("some reads hold bytes that nothing had set; those were not compared");
    }
    if (wrong_outputs) {
        take_steps(steps, OUTPUTS_AGAIN, output_marks[0]);
        take_steps(steps, OUTPUTS_ONCE_MORE, output_marks[1]);
    }
    if (varying_outputs)
        puts("some kernel outputs vary from run to run; those were not compared");
    compared_outputs -= varying_outputs;
    if (moves_data && compared_reads + compared_outputs == 0) {
        puts("NO VERDICT: every call returned as expected, but no data was compared");
        return CANNOT_RUN;
    }
    printf("PASS: every result is as expected (reads: %zu, kernel outputs: %zu)\n", compared_reads,
           compared_outputs);
    fflush(stdout);
    return 0;
}

void lacks_calls(const char *why) {
    gap_in_recording = why;
}

void moves_no_data(void) {
    moves_data = 0;
}

int has_version(int major, int minor) {
    char text[256] = "";
    int its_major = 1, its_minor = 0;
    clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof text - 1, text, NULL);
    sscanf(text, "OpenCL %d.%d", &its_major, &its_minor);
    /* Some drivers have more than their version says, and the recording shows that. */
    return is_recorded_device || its_major * 100 + its_minor >= major * 100 + minor;
}

void require_version(int major, int minor) {
    if (!has_version(major, minor))
        stop(CANNOT_RUN, "the test needs OpenCL %d.%d", major, minor);
}

void require_cpu(void) {
    cl_device_type type = 0;
    clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    if (!(type & CL_DEVICE_TYPE_CPU))
        stop(CANNOT_RUN, "the host writes device USM, so the test needs a CPU device");
}

void *extension(const char *name) {
    void *function = clGetExtensionFunctionAddressForPlatform(platform, name);
    if (!function)
        stop(CANNOT_RUN, "the platform has no %s", name);
    return function;
}

void check(const char *call, cl_int result, cl_int expected) {
    if (result != expected)
        stop(DIFFERS, "%s gave %d; expected %d", call, result, expected);
}

void check_pointer(const char *call, const void *result, int expected) {
    if (!result != !expected)
        stop(DIFFERS, "%s gave %s", call, result ? "a pointer; expected NULL" : "NULL");
}

void poll_until_over(const char *call, cl_event event, cl_int expected) {
    cl_int state = CL_QUEUED;
    for (; state > CL_COMPLETE; pause_briefly())
        check(call,
              clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL),
              CL_SUCCESS);
    check(call, state, expected);
}

/* Differences in data */

static const struct {
    const char *name;
    size_t size;
} elements[] = {{"bytes", 1},          {"uchar elements", 1}, {"ushort elements", 2},
                {"uint elements", 4},  {"ulong elements", 8}, {"char elements", 1},
                {"short elements", 2}, {"int elements", 4},   {"long elements", 8},
                {"half elements", 2},  {"float elements", 4}, {"double elements", 8}};

/* An element that differs: the position of its first byte, and its actual and expected bits. */
struct pair {
    size_t at;
    uint64_t bits[2];
    double absolute, relative;
};

struct tally {
    enum element element;
    size_t pixel_size, row_size, count, finite, nans[2], infinities[2];
    struct pair first[4], latest, by_absolute, by_relative;
};

static int64_t signed_value(enum element element, uint64_t bits) {
    uint64_t sign = (uint64_t)1 << (8 * elements[element].size - 1);
    return (int64_t)((bits ^ sign) - sign);
}

static double half_value(uint64_t bits) {
    unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                  : exponent == 0 ? fraction / 0x1p24
                                  : (1024 + fraction) / 0x1p25 * (1u << exponent);
    return bits >> 15 ? -size : size;
}

static double value_of(enum element element, uint64_t bits) {
    union {
        uint64_t bits;
        double as_double;
        float as_float;
    } number = {bits};
    if (element == AS_DOUBLE)
        return number.as_double;
    if (element == AS_FLOAT)
        return number.as_float;
    if (element == AS_HALF)
        return half_value(bits);
    return element >= AS_CHAR ? (double)signed_value(element, bits) : (double)bits;
}

static double magnitude(double value) {
    return value < 0 ? -value : value;
}

/* Integers are subtracted as such, since a double lacks the last digits of a long. */
static double distance(enum element element, const uint64_t bits[2]) {
    if (element >= AS_HALF)
        return magnitude(value_of(element, bits[0]) - value_of(element, bits[1]));
    if (element < AS_CHAR)
        return (double)(bits[0] > bits[1] ? bits[0] - bits[1] : bits[1] - bits[0]);
    int64_t a = signed_value(element, bits[0]), b = signed_value(element, bits[1]);
    return (double)(a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a);
}

/* One byte of a result often equals the mark, so all of a float must hold it. Kernels set some bits
 * of an integer and keep the rest, so there only the bytes that differ must. */
static int is_marked(const unsigned char *actual, const unsigned char *expected, size_t x,
                     enum element element, unsigned char with) {
    size_t size = elements[element].size;
    for (size_t at = x - x % size; at < x - x % size + size; at++)
        if (actual[at] != with && (element >= AS_HALF || actual[at] != expected[at]))
            return 0;
    return 1;
}

/* Counts the element of byte `x` of a row that comes after `before` bytes, unless it is counted. */
static void count_byte(struct tally *tally, size_t before, size_t x, const unsigned char *actual,
                       const unsigned char *expected) {
    size_t size = elements[tally->element].size, start = x - x % size;
    struct pair pair = {.at = before + start};
    if (tally->count && tally->latest.at == pair.at)
        return;
    memcpy(&pair.bits[0], actual + start, size);
    memcpy(&pair.bits[1], expected + start, size);
    double larger = 0;
    int is_finite = 1;
    for (int side = 0; side < 2; side++) {
        double value = value_of(tally->element, pair.bits[side]);
        tally->nans[side] += isnan(value) != 0;
        tally->infinities[side] += isinf(value) != 0;
        is_finite &= isfinite(value) != 0;
        larger = magnitude(value) > larger ? magnitude(value) : larger;
    }
    if (is_finite) {
        pair.absolute = distance(tally->element, pair.bits);
        pair.relative = larger ? pair.absolute / larger : 0;
        if (!tally->finite || pair.absolute > tally->by_absolute.absolute)
            tally->by_absolute = pair;
        if (!tally->finite++ || pair.relative > tally->by_relative.relative)
            tally->by_relative = pair;
    }
    if (tally->count < sizeof tally->first / sizeof *tally->first)
        tally->first[tally->count] = pair;
    tally->latest = pair;
    tally->count++;
}

static char description[1500];

static void add(const char *format, ...) {
    size_t used = strlen(description);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(description + used, sizeof description - used, format, arguments);
    va_end(arguments);
}

static void add_place(const struct tally *tally, size_t at) {
    size_t size = elements[tally->element].size;
    if (!tally->pixel_size) {
        add("%s %zu", tally->element == AS_BYTES ? "byte" : "element", at / size);
        return;
    }
    add("pixel %zu of row %zu", at % tally->row_size / tally->pixel_size, at / tally->row_size);
    if (tally->element != AS_BYTES && tally->pixel_size > size)
        add(", channel %zu", at % tally->pixel_size / size);
}

static void add_value(enum element element, uint64_t bits) {
    if (element >= AS_HALF)
        add("%.*g", element == AS_DOUBLE ? 17 : 9, value_of(element, bits));
    else if (element >= AS_CHAR)
        add("%lld", (long long)signed_value(element, bits));
    else
        add(element == AS_BYTES ? "0x%02llx" : "%llu", (unsigned long long)bits);
}

/* Places count from the start of the file. A relative error is a share of the larger value. */
static const char *describe(const struct tally *tally, const char *call, const char *file,
                            size_t size) {
    enum element element = tally->element;
    size_t room = element == AS_BYTES ? 1 : sizeof tally->first / sizeof *tally->first;
    *description = 0;
    add("%s: %zu of %zu %s differ from %s, first at ", call, tally->count,
        size / elements[element].size, elements[element].name, file);
    for (size_t i = 0; i < tally->count && i < room; i++) {
        add("%s", i ? "\n  then at " : "");
        add_place(tally, tally->first[i].at);
        add(": ");
        add_value(element, tally->first[i].bits[0]);
        add("; expected ");
        add_value(element, tally->first[i].bits[1]);
    }
    if (element != AS_BYTES && tally->finite) {
        add("\n  largest absolute error: %.3g, at ", tally->by_absolute.absolute);
        add_place(tally, tally->by_absolute.at);
        add("\n  largest relative error: %.3g, at ", tally->by_relative.relative);
        add_place(tally, tally->by_relative.at);
    }
    if (tally->nans[0] || tally->nans[1])
        add("\n  NaN, of those that differ: %zu here, %zu expected", tally->nans[0], tally->nans[1]);
    if (tally->infinities[0] || tally->infinities[1])
        add("\n  infinite, of those that differ: %zu here, %zu expected", tally->infinities[0],
            tally->infinities[1]);
    return description;
}

/* Host memory */

struct area bytes(unsigned char *start, size_t size) {
    return box(start, size, 1, 1, 0, 0);
}

struct area box(unsigned char *start, size_t width, size_t rows, size_t slices, size_t row_pitch,
                size_t slice_pitch) {
    return (struct area){start, width, rows, slices, row_pitch, slice_pitch};
}

static unsigned char *row_of(struct area area, size_t row) {
    return area.start + row % area.rows * area.row_pitch + row / area.rows * area.slice_pitch;
}

unsigned char *host_memory(size_t size, size_t misalignment) {
    unsigned char *memory = calloc(1, size + 4096);
    if (!memory)
        stop(CANNOT_RUN, "out of memory");
    return memory + (misalignment - (uintptr_t)memory) % 4096;
}

void *load(const char *file) {
    FILE *stream = fopen(file, "rb");
    long size = stream && !fseek(stream, 0, SEEK_END) ? ftell(stream) : -1;
    char *data = size < 0 ? NULL : resize(NULL, (size_t)size + 1);
    if (!data || fseek(stream, 0, SEEK_SET) || fread(data, 1, (size_t)size, stream) != (size_t)size)
        stop(CANNOT_RUN, "cannot read %s; run the program in its own folder", file);
    fclose(stream);
    data[size] = 0;
    return data;
}

void put(struct area area, const char *file) {
    unsigned char *data = relocated(load(file), area.width * area.rows * area.slices);
    for (size_t row = 0; row < area.rows * area.slices; row++)
        memcpy(row_of(area, row), data + row * area.width, area.width);
    free(data);
}

/* A driver that drops a write or a kernel leaves bytes unset too, and that must show. */
static int may_be_unset(struct area area, enum unset unset) {
    if (unset == SOME_UNSET || (unset == SOME_UNSET_ON_RECORDED_DEVICE && is_recorded_device))
        for (size_t row = 0; row < area.rows * area.slices; row++)
            for (size_t x = 0; x < area.width; x++)
                if (row_of(area, row)[x] != mark)
                    return 1;
    return unset == ANY_UNSET || (unset == ANY_UNSET_ON_RECORDED_DEVICE && is_recorded_device);
}

void expect(const char *call, struct area area, const char *file, enum element element,
            size_t pixel_size, enum unset unset) {
    size_t size = area.width * area.rows * area.slices, index = comparisons++;
    if (current_run == FIRST_RUN) {
        differed = resize(differed, comparisons);
        compared_reads += unset != ANY_UNSET && unset != ANY_UNSET_ON_RECORDED_DEVICE;
    } else if (current_run != READS_AGAIN || !differed[index]) {
        return;
    }
    int excuses = mark && may_be_unset(area, unset);
    unsigned char *expected = relocated(load(file), size), first_actual = 0;
    struct tally tally = {.element = element, .pixel_size = pixel_size, .row_size = area.width};
    for (size_t row = 0; row < area.rows * area.slices; row++) {
        const unsigned char *actual = row_of(area, row), *wanted = expected + row * area.width;
        for (size_t x = 0; x < area.width; x++) {
            if (actual[x] == wanted[x] || (excuses && is_marked(actual, wanted, x, element, mark)))
                continue;
            if (!tally.count)
                first_actual = actual[x];
            count_byte(&tally, row * area.width, x, actual, wanted);
        }
    }
    if (tally.count && !*suspicion) {
        const char *text = describe(&tally, call, file, size);
        if (mark || !has_unset_memory || unset == NONE_UNSET)
            stop(DIFFERS, "%s", text);
        snprintf(suspicion, sizeof suspicion, "FAIL: %s\n", text);
        next_mark = first_actual == 0xa5 ? 0x9c : 0xa5;
    }
    differed[index] = tally.count != 0;
    free(expected);
}

void require_pitch(size_t pitch, size_t recorded) {
    if (pitch != recorded)
        stop(CANNOT_RUN, "the test relies on a mapped pitch of %zu, not %zu", recorded, pitch);
}

/* Kernels' outputs */

void read_output(struct reading *reading, cl_command_queue queue, cl_mem mem, size_t size,
                 const size_t *region, cl_uint wait_count, const cl_event *waits) {
    size_t origin[4] = {0};
    *reading = (struct reading){NULL, resize(NULL, size + 1), size};
    cl_int result = region ? clEnqueueReadImage(queue, mem, CL_FALSE, origin, region, 0, 0,
                                                reading->bytes, wait_count, waits, &reading->event)
                           : clEnqueueReadBuffer(queue, mem, CL_FALSE, 0, size, reading->bytes,
                                                 wait_count, waits, &reading->event);
    if (result != CL_SUCCESS)
        stop(CANNOT_RUN, "a read of a kernel's output gave %d", result);
}

static struct seen end_reading(struct reading *reading, const char *file) {
    wait_and_release(reading->event);
    return (struct seen){current_run, reading->bytes, relocated(load(file), reading->size)};
}

static void replace_seen(struct seen *seen, struct seen now) {
    free(seen->actual);
    free(seen->expected);
    *seen = now;
}

void remember_output(struct reading *reading, struct seen *seen, const char *file) {
    replace_seen(seen, end_reading(reading, file));
}

/* Where outputs are compared, an object's number picks one of 16 marks. A kernel that copies unset
 * memory then seldom looks like one that was dropped. */
static unsigned char mark_of(size_t number, unsigned char runs_mark) {
    return current_run >= OUTPUTS_AGAIN ? runs_mark ^ number % 16 : runs_mark;
}

/* A kernel that was dropped leaves marks too, and that must show. */
static int has_written(const unsigned char *now, const unsigned char *before, size_t size,
                       unsigned char own_mark) {
    size_t marks = 0;
    while (marks < size && now[marks] == own_mark)
        marks++;
    return marks < size && !(before && memcmp(now, before, size) == 0);
}

void expect_output(const char *call, struct reading *reading, struct seen *seen, const char *file,
                   enum element element, size_t number, int is_unset) {
    size_t size = reading->size;
    struct seen now = end_reading(reading, file);
    const unsigned char *before = seen->run == now.run ? seen->actual : NULL;
    unsigned char own_mark = mark_of(number, mark);
    int excuses = mark && is_recorded_device && has_written(now.actual, before, size, own_mark);
    struct tally tally = {.element = element};
    uint64_t digest = 0;
    for (size_t at = 0; at < size; at++) {
        unsigned char byte = now.actual[at];
        int is_untouched = before && byte == before[at] && now.expected[at] == seen->expected[at];
        if (byte == now.expected[at] || is_untouched ||
            (excuses && is_marked(now.actual, now.expected, at, element, own_mark)))
            continue;
        count_byte(&tally, 0, at, now.actual, now.expected);
        if (byte != mark_of(number, output_marks[0]) && byte != mark_of(number, output_marks[1]))
            digest = (digest ^ (at << 8 | byte)) * 0x100000001b3u + 1;
    }

    size_t wrong = tally.count, index = output_count++;
    if (current_run == FIRST_RUN) {
        outputs = resize(outputs, output_count * sizeof *outputs);
        outputs[index] = (struct output){wrong != 0, 0, 0};
        wrong_outputs += wrong != 0;
        /* A kernel that has changed nothing on either side has shown nothing. */
        compared_outputs += wrong || !before || memcmp(now.expected, seen->expected, size) != 0 ||
                            (!is_unset && memcmp(now.expected, now.actual, size) == 0);
    } else if (current_run == OUTPUTS_AGAIN) {
        outputs[index].was_wrong_again = wrong != 0;
        outputs[index].digest = digest;
    } else if (current_run == OUTPUTS_ONCE_MORE && outputs[index].was_wrong) {
        if (wrong && outputs[index].was_wrong_again && outputs[index].digest == digest)
            stop(DIFFERS, "%s", describe(&tally, call, file, size));
        varying_outputs += wrong || outputs[index].was_wrong_again;
    }
    replace_seen(seen, now);
}

/* Memory that nothing has set */

static cl_command_queue begin_marking(cl_context context) {
    has_unset_memory = 1;
    return mark ? clCreateCommandQueue(context, device, 0, NULL) : NULL;
}

static void end_marking(cl_command_queue queue) {
    clFinish(queue);
    clReleaseCommandQueue(queue);
}

void unset_buffer(cl_context context, cl_mem buffer, size_t number, size_t size) {
    cl_command_queue queue = begin_marking(context);
    if (queue) {
        unsigned char own_mark = mark_of(number, mark);
        clEnqueueFillBuffer(queue, buffer, &own_mark, 1, 0, size, 0, NULL, NULL);
        end_marking(queue);
    }
}

void unset_image(cl_context context, cl_mem image, size_t number, size_t width, size_t height,
                 size_t depth, size_t size) {
    cl_command_queue queue = begin_marking(context);
    if (queue) {
        size_t origin[4] = {0}, region[3] = {width, height, depth};
        void *marks = memset(resize(NULL, size), mark_of(number, mark), size);
        clEnqueueWriteImage(queue, image, CL_TRUE, origin, region, 0, 0, marks, 0, NULL, NULL);
        end_marking(queue);
        free(marks);
    }
}

void unset_svm(cl_context context, void *start, size_t number, size_t size) {
    cl_command_queue queue = begin_marking(context);
    if (queue) {
        unsigned char own_mark = mark_of(number, mark);
        clEnqueueSVMMemFill(queue, start, &own_mark, 1, size, 0, NULL, NULL);
        end_marking(queue);
    }
}

/* Pointers in data */

static struct allocation {
    uintptr_t start, size, recorded;
} *allocations;
static size_t allocation_count;

/* A freed allocation stays in the list until its place is taken, since pointers to it stay too. */
void allocated(void *start, size_t size, uint64_t recorded) {
    size_t kept = 0;
    for (size_t i = 0; i < allocation_count; i++)
        if (allocations[i].recorded - recorded >= size)
            allocations[kept++] = allocations[i];
    allocation_count = kept + 1;
    allocations = resize(allocations, allocation_count * sizeof *allocations);
    allocations[kept] = (struct allocation){(uintptr_t)start, size, recorded};
}

/* A pointer just past the end of an allocation is one to it, unless another starts there. */
static uintptr_t translated(uintptr_t word) {
    const struct allocation *nearest = NULL;
    for (size_t i = 0; i < allocation_count; i++)
        if (allocations[i].recorded <= word &&
            (!nearest || allocations[i].recorded > nearest->recorded))
            nearest = &allocations[i];
    if (!nearest || word - nearest->recorded > nearest->size)
        return word;
    return nearest->start + (word - nearest->recorded);
}

void *relocated(void *data, size_t size) {
    uintptr_t word;
    for (size_t at = 0; allocation_count && at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, (char *)data + at, sizeof word);
        word = translated(word);
        memcpy((char *)data + at, &word, sizeof word);
    }
    return data;
}

/* Callbacks */

void await_callback(atomic_bool *called, cl_command_queue queue) {
    for (unsigned pauses = 0; !atomic_exchange(called, 0); pause_briefly())
        if (++pauses == 100 && queue)
            clFlush(queue);
}

void await_destructor(atomic_bool *called) {
    static int has_given_up;
    for (unsigned pauses = 0; !has_given_up && !atomic_exchange(called, 0); pause_briefly())
        has_given_up = ++pauses == 20000;
}

static void set(void *flag) {
    atomic_store((atomic_bool *)flag, 1);
}

void CL_CALLBACK on_context_notify(const char *text, const void *details, size_t size, void *flag) {
    (void)details, (void)size, (void)flag;
    printf("the driver says: %s\n", text);
}

void CL_CALLBACK on_context_destructor(cl_context context, void *flag) {
    (void)context, set(flag);
}

void CL_CALLBACK on_mem_destructor(cl_mem mem, void *flag) {
    (void)mem, set(flag);
}

void CL_CALLBACK on_program_destructor(cl_program program, void *flag) {
    (void)program, set(flag);
}

void CL_CALLBACK on_event_notify(cl_event event, cl_int state, void *flag) {
    (void)event, (void)state, set(flag);
}

void CL_CALLBACK on_svm_free(cl_command_queue queue, cl_uint count, void **pointers, void *flag) {
    (void)queue, (void)count, (void)pointers, set(flag);
}

void wait_and_release(cl_event event) {
    clWaitForEvents(1, &event);
    clReleaseEvent(event);
}

/* Threads */

static struct worker {
    int is_started;
    pthread_cond_t changed;
    void (*part)(void);
} workers[MAX_THREADS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static _Noreturn void *work(void *argument) {
    struct worker *worker = argument;
    for (pthread_mutex_lock(&lock);; pthread_cond_wait(&worker->changed, &lock)) {
        void (*part)(void) = worker->part;
        if (part) {
            pthread_mutex_unlock(&lock);
            part();
            pthread_mutex_lock(&lock);
            worker->part = NULL;
            pthread_cond_broadcast(&worker->changed);
        }
    }
}

void start_on_thread(int number, void (*part)(void)) {
    struct worker *worker = &workers[number - 1];
    pthread_t thread;
    pthread_mutex_lock(&lock);
    if (!worker->is_started++ &&
        (pthread_cond_init(&worker->changed, NULL) || pthread_create(&thread, NULL, work, worker)))
        stop(CANNOT_RUN, "cannot start a thread");
    worker->part = part;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&lock);
}

void await_thread(int number) {
    struct worker *worker = &workers[number - 1];
    pthread_mutex_lock(&lock);
    while (worker->part)
        pthread_cond_wait(&worker->changed, &lock);
    pthread_mutex_unlock(&lock);
}

void on_thread(int number, void (*part)(void)) {
    start_on_thread(number, part);
    await_thread(number);
}
