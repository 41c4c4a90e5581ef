// libs: -Wl,-z,now

/* Runs each step on a new thread whose stack is painted, and prints how many bytes it used. Symbols
 * are bound at the start, since the dynamic linker's own deep frames would hide cltap's. */
#include "steps.h"

enum { STACK_BYTES = 256 << 10, PAINT = 0xa5 };

static Work work = {.rounds = 100};

static void *run_step(void *step) {
    ((Step *)step)->run(&work);
    return NULL;
}

static void measure(Step step) {
    static _Alignas(4096) unsigned char stack[STACK_BYTES];
    memset(stack, PAINT, sizeof stack);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    REQUIRE(pthread_create(&thread, &attributes, run_step, &step) == 0, "cannot start a thread");
    pthread_join(thread, NULL);
    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    printf("%s %zu\n", step.name, sizeof stack - untouched);
}

static void first_calls(Work *unused) {
    (void)unused;
    find_device();
}

int main(void) {
    measure((Step){"first", first_calls});
    for (int index = 0; index < STEPS; index++)
        measure(steps[index]);
}
