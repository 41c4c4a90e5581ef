// libs: -rdynamic

/* A thread is asked to cancel, on the inline driver.
 *
 * `pending` works on, and must get as far as its own cancellation point. `first` does so in a forked
 * child, whose first call starts cltap afresh without the loader opening its files again. `cheap` only
 * sets arguments. `wait` is cancelled inside the driver, which nobody may call afterwards. */
#include "steps.h"

#include <sys/wait.h>
#include <unistd.h>

static Work work;
static bool got_to_the_end;
static atomic_int driver_calls;

void on_driver_call(const char *function) {
    driver_calls += function != NULL;
}

static void *work_with_request_pending(void *unused) {
    pthread_cancel(pthread_self());
    if (mode_is("cheap")) {
        for (cl_int value = 0; value < 50000; value++)
            CHECK(clSetKernelArg(work.kernel, 1, sizeof value, &value));
    } else {
        do_all_steps(600);
    }
    got_to_the_end = true;
    pthread_testcancel();
    return unused;
}

static void *wait_with_request_pending(void *event) {
    pthread_cancel(pthread_self());
    clWaitForEvents(1, &(cl_event){event});
    return NULL;
}

static void run_until_cancelled(void *(*function)(void *), void *argument) {
    void *result;
    pthread_join(start_thread(function, argument), &result);
    REQUIRE(result == PTHREAD_CANCELED, "the request was lost");
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "pending first cheap wait");
    set_up();
    if (mode_is("first") && fork()) {
        int status;
        wait(&status);
        REQUIRE(status == 0, "the child's status is %#x", status);
        return 0;
    }
    if (mode_is("cheap")) {
        step_create(&work);
        step_build(&work);
    }
    if (mode_is("wait")) {
        cl_event gate = new_gate(), marker;
        CHECK(clEnqueueMarkerWithWaitList(queue, 1, &gate, &marker));
        run_until_cancelled(wait_with_request_pending, marker);
        /* On a slow machine the wait may have been overdue, with a question under way. */
        int before, tries = 0;
        do {
            REQUIRE(++tries <= 5, "something keeps calling the driver");
            sleep_ms(300);
            before = driver_calls;
            sleep_ms(300);
        } while (driver_calls != before);
        open_gate(gate);
        CHECK(clReleaseEvent(marker));
    } else {
        run_until_cancelled(work_with_request_pending, NULL);
        REQUIRE(got_to_the_end, "the thread was cancelled inside a call");
    }
    do_all_steps(1);
    tear_down();
    puts("done");
}
