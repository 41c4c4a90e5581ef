/* Small helpers with no bug of their own. */
#include "quirk.h"

#include <stdio.h>

void die(const char *problem, const char *subject) {
    fprintf(stderr, "quirk driver: %s: %s\n", problem, subject);
    _Exit(2);
}

void *allocate(size_t size) {
    void *bytes = calloc(1, size ? size : 1);
    if (!bytes)
        die("out of memory", "calloc");
    return bytes;
}

void *duplicate(const void *bytes, size_t size) {
    return memcpy(allocate(size), bytes, size);
}

void *fail(cl_int error, cl_int *errcode_ret) {
    if (errcode_ret)
        *errcode_ret = error;
    return NULL;
}

/* Answers a clGet*Info query with the given value. */
cl_int answer(const void *value, size_t size, size_t room, void *out, size_t *size_ret) {
    if (out && room < size)
        return CL_INVALID_VALUE;
    if (out)
        memcpy(out, value, size);
    if (size_ret)
        *size_ret = size;
    return CL_SUCCESS;
}

cl_int event_status(cl_event event) {
    cl_int status = CL_INVALID_EVENT;
    real.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status;
}

cl_context queue_context(cl_command_queue queue) {
    cl_context context = NULL;
    real.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    return context;
}

/* Moves along a chain of commands. `next` is null where its command was refused. */
void advance(cl_event *last, cl_event next) {
    if (!next)
        return;
    if (*last)
        real.clReleaseEvent(*last);
    *last = next;
}

struct entry {
    const void *key;
    void *value;
    struct entry *next;
};

static struct entry **link_to(struct table *table, const void *key) {
    struct entry **link = &table->first;
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    return link;
}

void table_put(struct table *table, const void *key, void *value) {
    lock();
    table->first = duplicate(&(struct entry){key, value, table->first}, sizeof(struct entry));
    unlock();
}

void *table_get(struct table *table, const void *key) {
    lock();
    struct entry *entry = *link_to(table, key);
    void *value = entry ? entry->value : NULL;
    unlock();
    return value;
}

void *table_take(struct table *table, const void *key) {
    lock();
    struct entry **link = link_to(table, key), *entry = *link;
    void *value = entry ? entry->value : NULL;
    if (entry)
        *link = entry->next;
    unlock();
    free(entry);
    return value;
}
