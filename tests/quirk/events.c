/* Waits, and the events of commands that the quirk driver builds out of other commands. */
#include "quirk.h"

typedef void(CL_CALLBACK *event_fn)(cl_event, cl_int, void *);

struct disguise {
    cl_command_type type;
    atomic_int references;
};

atomic_bool blocking_may_deadlock;
static struct table disguises;
/* The late-status bug: how many more queries find a complete command running. */
static _Thread_local int stale_answers;

/* Gives the program a real command's event as one of another type, or drops it if unwanted. */
void hand_over_event(cl_event event, cl_command_type type, cl_event *event_ret) {
    if (!event_ret) {
        real.clReleaseEvent(event);
        return;
    }
    table_put(&disguises, event, duplicate(&(struct disguise){type, 1}, sizeof(struct disguise)));
    *event_ret = event;
}

static cl_int CL_API_CALL retain_event(cl_event event) {
    struct disguise *disguise = table_get(&disguises, event);
    if (disguise)
        disguise->references++;
    return real.clRetainEvent(event);
}

static cl_int CL_API_CALL release_event(cl_event event) {
    struct disguise *disguise = table_get(&disguises, event);
    if (disguise && --disguise->references == 0)
        free(table_take(&disguises, event));
    return real.clReleaseEvent(event);
}

static cl_int CL_API_CALL get_event_info(cl_event event, cl_event_info name, size_t room,
                                         void *out, size_t *size_ret) {
    struct disguise *disguise = table_get(&disguises, event);
    if (disguise && name == CL_EVENT_COMMAND_TYPE)
        return answer(&disguise->type, sizeof disguise->type, room, out, size_ret);
    cl_int error = real.clGetEventInfo(event, name, room, out, size_ret);
    if (!error && out && name == CL_EVENT_COMMAND_EXECUTION_STATUS && stale_answers > 0) {
        stale_answers--;
        *(cl_int *)out = CL_RUNNING;
    }
    deliver_to_gl();
    return error;
}

static cl_event CL_API_CALL create_user_event(cl_context context, cl_int *errcode_ret) {
    blocking_may_deadlock = true;
    return real.clCreateUserEvent(context, errcode_ret);
}

static cl_int CL_API_CALL set_callback(cl_event event, cl_int status, event_fn callback,
                                       void *user_data) {
    blocking_may_deadlock = true;
    return real.clSetEventCallback(event, status, callback, user_data);
}

static cl_int CL_API_CALL wait_for_events(cl_uint count, const cl_event *events) {
    if (has_bug(EARLY_WAIT))
        return CL_SUCCESS;
    end_holds();
    cl_int error = real.clWaitForEvents(count, events);
    stale_answers = has_bug(LATE_STATUS) ? 2 : 0;
    deliver_to_gl();
    return error;
}

static cl_int CL_API_CALL finish(cl_command_queue queue) {
    if (has_bug(NOTIFY_MESSAGE))
        notify_context(queue_context(queue), "quirk driver: the device is low on memory");
    if (has_bug(EARLY_WAIT))
        return real.clFlush(queue);
    end_holds();
    cl_int error = real.clFinish(queue);
    stale_answers = has_bug(LATE_STATUS) ? 2 : 0;
    deliver_to_gl();
    return error;
}

void patch_events(cl_icd_dispatch *live) {
    live->clRetainEvent = retain_event;
    live->clReleaseEvent = release_event;
    live->clGetEventInfo = get_event_info;
    live->clCreateUserEvent = create_user_event;
    live->clSetEventCallback = set_callback;
    live->clWaitForEvents = wait_for_events;
    live->clFinish = finish;
}
