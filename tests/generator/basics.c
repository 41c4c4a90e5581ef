/* Checks, seeded choices, the digest, and the count of callbacks. */
#include "generator.h"

#include <time.h>

static _Thread_local cl_int last_error;
static atomic_int callbacks_due;
static int user_data;

void require(bool holds, const char *what, cl_int code, const char *file, int line) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: %s failed (%d)\n", file, line, what, code);
    exit(1);
}

void check(cl_int code, const char *what, const char *file, int line) {
    require(code == CL_SUCCESS, what, code, file, line);
}

cl_int *error_place(void) {
    last_error = CL_SUCCESS;
    return OR_NULL(&last_error);
}

void *made(void *object, const char *what, const char *file, int line) {
    require(object && last_error == CL_SUCCESS, what, last_error, file, line);
    return object;
}

/* SplitMix64. */
static uint64_t next_random(void) {
    uint64_t bits = me->random += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

size_t pick(size_t choices) {
    return next_random() % choices;
}

bool one_in(size_t times) {
    return pick(times) == 0;
}

bool maybe(void) {
    return one_in(2);
}

void randomise(void *bytes, size_t size) {
    for (size_t done = 0; done < size; done += 8) {
        uint64_t bits = next_random();
        memcpy((char *)bytes + done, &bits, size - done < 8 ? size - done : 8);
    }
}

void *random_bytes(size_t size) {
    void *bytes = malloc(size);
    REQUIRE(bytes);
    randomise(bytes, size);
    return bytes;
}

/* FNV-1a. */
void digest(const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        me->digest = (me->digest ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
}

void digest_number(uint64_t number) {
    digest(&number, sizeof number);
}

void digest_data(const void *bytes, size_t size) {
    if (device.runs_commands)
        digest(bytes, size);
}

void pause_briefly(void) {
    nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
}

void *expect_callback(void) {
    callbacks_due++;
    return OR_NULL(&user_data);
}

void callback_ran(void *given) {
    REQUIRE(given == NULL || given == &user_data);
    callbacks_due--;
}

void await_callbacks(void) {
    while (callbacks_due > 0)
        pause_briefly();
    REQUIRE(callbacks_due == 0);
}

void announce_blind_spot(const char *what) {
    fprintf(stderr, "no capture holds %s\n", what);
}
