/* Holds a queue behind a private user event, which a driver thread later settles.
 *
 * A hold lasts until the program waits, so its effect does not depend on timing; a time limit
 * serves programs that only poll. It also outlasts the work ahead of it, because PoCL fails a
 * command at once, even while that command still depends on others. */
#include "quirk.h"

enum { PATIENCE_MS = 200, CRASH_PATIENCE_MS = 2000 };

struct hold {
    cl_event ahead, gate;
    enum outcome outcome;
    unsigned waits_before;
};

static atomic_uint waits;

void end_holds(void) {
    waits++;
}

static void *settle(void *argument) {
    struct hold *hold = argument;
    int patience = hold->outcome == THEN_CRASH ? CRASH_PATIENCE_MS : PATIENCE_MS;
    while (waits == hold->waits_before && patience-- > 0)
        sleep_ms(1);
    while (event_status(hold->ahead) > CL_COMPLETE)
        sleep_ms(1);
    real.clReleaseEvent(hold->ahead);

    if (hold->outcome == THEN_CRASH)
        crash();
    cl_int status = hold->outcome == THEN_RUN ? CL_COMPLETE : CL_OUT_OF_RESOURCES;
    real.clSetUserEventStatus(hold->gate, status);
    real.clReleaseEvent(hold->gate);
    free(hold);
    return NULL;
}

void hold_queue(cl_command_queue queue, enum outcome outcome) {
    struct hold hold = {.outcome = outcome, .waits_before = waits};
    if (real.clEnqueueMarkerWithWaitList(queue, 0, NULL, &hold.ahead) != CL_SUCCESS)
        return; /* The caller's own command reports the bad queue. */
    blocking_may_deadlock = true;
    hold.gate = real.clCreateUserEvent(queue_context(queue), NULL);
    real.clEnqueueBarrierWithWaitList(queue, 1, &hold.gate, NULL);
    real.clFlush(queue);
    if (outcome != FOREVER)
        start_thread(settle, duplicate(&hold, sizeof hold));
}
