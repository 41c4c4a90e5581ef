// libs: -rdynamic

/* Forks while another thread is inside a call, on the inline driver. Each child then does all steps.
 *
 * A thread that allocates is likely to hold a lock, so the worker pauses in `malloc` for the fork:
 * at the first few allocations of each step. */
#include "steps.h"

#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FORKS_PER_STEP = 3, PATIENCE_SECONDS = 20 };

void *__libc_malloc(size_t size);

static _Thread_local int pauses_left;
static sem_t paused;
static atomic_int forks;
static atomic_bool has_begun_forking;
static const char *_Atomic step;

void *malloc(size_t size) {
    if (pauses_left > 0) {
        pauses_left--;
        int before = forks;
        sem_post(&paused);
        await_flag(&has_begun_forking);
        /* Not for good, since the fork may rightly wait for this thread. */
        for (int waited = 0; forks == before && waited < 50; waited++)
            sleep_ms(1);
    }
    return __libc_malloc(size);
}

static void CL_CALLBACK ignore(cl_mem buffer, void *unused) {
    (void)buffer, (void)unused;
}

/* After the first, which comes from a new place in the code, only the table of callbacks grows. */
static void set_many_callbacks(cl_mem buffer) {
    step = "many callbacks";
    pauses_left = 0;
    for (int index = 0; index < 100; index++) {
        CHECK(clSetMemObjectDestructorCallback(buffer, ignore, NULL));
        pauses_left += index == 0 ? FORKS_PER_STEP : 0;
    }
}

static void *work_with_pauses(void *unused) {
    static Work work = {.rounds = 1};
    for (int index = 0; index < STEPS; index++) {
        step = steps[index].name;
        pauses_left = FORKS_PER_STEP;
        steps[index].run(&work);
        if (steps[index].run == step_callback)
            set_many_callbacks(work.buffer);
    }
    pauses_left = 0;
    step = NULL;
    sem_post(&paused);
    return unused;
}

int main(void) {
    find_device();
    sem_init(&paused, 0, 0);
    pthread_t worker = start_thread(work_with_pauses, NULL);
    const char *during[(STEPS + 1) * FORKS_PER_STEP];
    pid_t children[(STEPS + 1) * FORKS_PER_STEP];
    while (sem_wait(&paused) == 0 && step) {
        during[forks] = step;
        has_begun_forking = true;
        children[forks] = fork();
        if (children[forks] == 0) {
            alarm(PATIENCE_SECONDS);
            do_all_steps(1);
            _exit(0);
        }
        forks++;
    }
    pthread_join(worker, NULL);
    for (int index = 0; index < forks; index++) {
        int status;
        waitpid(children[index], &status, 0);
        REQUIRE(status == 0, "a child forked during %s has status %#x", during[index], status);
    }
    puts(forks > 0 ? "done, with forks" : "done, with no fork");
}
