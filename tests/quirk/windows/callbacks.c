/* Event and destructor callbacks. Each holds a reference, and a thread polls until it is due. */
#include "wine.h"

typedef void(CL_CALLBACK *event_fn)(cl_event, cl_int, void *);
typedef void(CL_CALLBACK *destructor_fn)(cl_mem, void *);

struct callback {
    void *object, *data;
    event_fn on_event;
    cl_int status;
    destructor_fn on_destruction;
    struct callback *next;
};

/* Newest first, which is the order of an object's destructors. */
static struct callback *callbacks;
static atomic_int waiting;
static bool is_polling;
static cl_icd_dispatch below;

static bool is_listed(const void *object) {
    struct callback *callback = callbacks;
    while (callback && callback->object != object)
        callback = callback->next;
    return callback != NULL;
}

bool has_destructor(cl_mem mem) {
    lock();
    bool found = is_listed(mem);
    unlock();
    return found;
}

static bool is_due(struct callback *callback) {
    cl_int value = CL_QUEUED;
    void *host = to_host(callback->object);
    if (callback->on_destruction) {
        wine.clGetMemObjectInfo(host, CL_MEM_REFERENCE_COUNT, sizeof value, &value, NULL);
        return value == 1;
    }
    wine.clGetEventInfo(host, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof value, &value, NULL);
    if (value < 0)
        callback->status = value;
    return value <= callback->status;
}

static void make_due_callbacks(void) {
    while (waiting) {
        lock();
        struct callback **link = &callbacks;
        while (*link && !is_due(*link))
            link = &(*link)->next;
        struct callback *due = *link;
        if (due)
            *link = due->next;
        bool is_last = due && !is_listed(due->object);
        unlock();
        if (!due)
            return;
        waiting--;
        if (due->on_event) {
            due->on_event(due->object, due->status, due->data);
            below.clReleaseEvent(due->object);
        } else {
            due->on_destruction(due->object, due->data);
            if (is_last)
                below.clReleaseMemObject(due->object);
        }
        free(due);
    }
}

static void *poll_callbacks(void *unused) {
    for (;;) {
        sleep_ms(waiting ? 1 : 10);
        make_due_callbacks();
    }
    return unused;
}

static cl_int add(struct callback callback) {
    lock();
    /* An object's destructors share one reference. */
    cl_int error = callback.on_event            ? below.clRetainEvent(callback.object)
                   : is_listed(callback.object) ? CL_SUCCESS
                                                : below.clRetainMemObject(callback.object);
    if (!error) {
        callback.next = callbacks;
        callbacks = duplicate(&callback, sizeof callback);
        waiting++;
        if (!is_polling)
            start_thread(poll_callbacks, NULL);
        is_polling = true;
    }
    unlock();
    make_due_callbacks();
    return error;
}

static cl_int CL_API_CALL set_callback(cl_event event, cl_int status, event_fn function,
                                       void *data) {
    if (!function || status < CL_COMPLETE || status > CL_SUBMITTED)
        return CL_INVALID_VALUE;
    return add((struct callback){event, data, .on_event = function, .status = status});
}

static cl_int CL_API_CALL set_destructor(cl_mem mem, destructor_fn function, void *data) {
    return function ? add((struct callback){mem, data, .on_destruction = function})
                    : CL_INVALID_VALUE;
}

static cl_int CL_API_CALL release_mem(cl_mem mem) {
    cl_int error = below.clReleaseMemObject(mem);
    make_due_callbacks();
    return error;
}

static cl_int CL_API_CALL finish(cl_command_queue queue) {
    cl_int error = below.clFinish(queue);
    make_due_callbacks();
    return error;
}

void add_callbacks(cl_icd_dispatch *table) {
    below = *table;
    table->clSetEventCallback = set_callback;
    table->clSetMemObjectDestructorCallback = set_destructor;
    table->clReleaseMemObject = release_mem;
    table->clFinish = finish;
}
