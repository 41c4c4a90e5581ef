/* Keeps the program legal: a command comes after every pending one that it conflicts with, and the
 * host touches memory only when it knows that the commands on it are complete. Each need is met in
 * one of the ways that OpenCL offers, by chance, and not at all where the order already follows. */
#include "generator.h"

#define FOR_EACH(command, set)                                                                     \
    for (Command *command = me->commands; command < me->commands + MAX_COMMANDS; command++)        \
        if ((set) & only(command))

/* Leaves room for the markers and barriers that one more command may need. */
enum { MAX_PENDING = 16 };

static void await(Command *command);

static CommandSet only(const Command *command) {
    return (CommandSet)1 << (command - me->commands);
}

/* The commands, and all that they come after. */
static CommandSet with_earlier(CommandSet set) {
    CommandSet all = set;
    FOR_EACH(command, set)
        all |= command->after;
    return all;
}

static CommandSet pending_on(const Queue *queue) {
    CommandSet set = 0;
    FOR_EACH(command, me->pending)
        if (command->queue == queue)
            set |= only(command);
    return set;
}

static Command *any_of(CommandSet set) {
    size_t skip = pick(__builtin_popcountll(set));
    FOR_EACH(command, set)
        if (skip-- == 0)
            return command;
    return NULL;
}

static bool is_in_order(const Queue *queue) {
    return !(queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

/* Two sub-buffers may be used side by side, but not a buffer and a part of it. */
static bool overlap(const Memory *a, const Memory *b) {
    if (!a || !b || a->root != b->root)
        return false;
    return a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

static bool conflicts(const Command *command, const Use uses[MAX_USES]) {
    for (const Use *a = command->uses; a < command->uses + MAX_USES; a++)
        for (const Use *b = uses; b < uses + MAX_USES; b++)
            if ((a->writes || b->writes) && overlap(a->memory, b->memory))
                return true;
    return false;
}

Queue *any_queue(void) {
    return me->only_queue ? me->only_queue : ONE_OF(me->queues);
}

void open_gates(void) {
    FOR_EACH(command, me->pending) {
        if (command->gate && !command->is_gate_open)
            CHECK(clSetUserEventStatus(command->gate, CL_COMPLETE));
        command->is_gate_open = true;
    }
}

static void finish_if_transfer(const Command *command) {
    bool uses_host = command->host || command->borrows_host;
    if (uses_host && command->queue->handle && has_defect(TRANSFERS_OUTLAST_LATER_COMMANDS))
        CHECK(clFinish(command->queue->handle));
}

/* Comes before each wait of the host. Finishing a transfer's queue after the wait would do for this
 * program, but its export compares the data as soon as the wait returns. */
static void prepare_to_wait(void) {
    open_gates();
    FOR_EACH(command, me->pending)
        finish_if_transfer(command);
}

void flush(Queue *queue) {
    if (!queue->needs_flush || me->lapse == DROP_FLUSHES)
        return;
    if (has_defect(FLUSH_BLOCKS))
        open_gates();
    CHECK(clFlush(queue->handle));
    queue->needs_flush = false;
}

/* Commands */

static Command *new_command(Queue *queue, CommandSet waits) {
    Command *command = any_of(~me->pending);
    *command = (Command){.queue = queue, .after = queue->after | with_earlier(waits)};
    FOR_EACH(earlier, waits) {
        if (earlier->queue != queue)
            flush(earlier->queue);
        command->waits[command->wait_count++] = earlier->event;
    }
    command->event_place = OR_NULL(&command->event);
    me->pending |= only(command);
    return command;
}

static void retire(Command *command) {
    finish_if_transfer(command);
    if (command->fills_host)
        digest_data(command->host, command->host_size);
    /* The source of a complete write is the program's again. */
    if (command->host)
        randomise(command->host, command->host_size);
    free(command->host);
    if (command->event) {
        if (one_in(8))
            query_event(command->event);
        CHECK(clReleaseEvent(command->event));
    }
    if (command->gate)
        CHECK(clReleaseEvent(command->gate));
}

/* The host now knows that these commands are complete. */
static void complete(CommandSet set) {
    set = with_earlier(set);
    FOR_EACH(command, set)
        retire(command);
    me->pending &= ~set;
    FOR_EACH(command, me->pending) {
        command->after &= ~set;
        command->queue->after &= ~set;
    }
    for (int i = 0; i < QUEUES; i++)
        me->queues[i]->after &= ~set;
}

void end(Command *command) {
    Queue *queue = command->queue;
    queue->needs_flush = !command->is_blocking;
    if (is_in_order(queue))
        queue->after |= with_earlier(only(command));
    if (command->is_blocking)
        complete(only(command));
}

void end_and_await(Command *command) {
    end(command);
    if (!command->is_blocking)
        await(command);
}

void end_or_replace(Command *command, cl_int result) {
    digest_number(result);
    if (result != CL_SUCCESS)
        CHECK(clEnqueueBarrierWithWaitList(QUEUE(command), EVENTS(command)));
    end(command);
}

/* A command with an event, which is complete only when all that the queue holds is. */
static Command *marker(Queue *queue) {
    CommandSet earlier = with_earlier(pending_on(queue));
    Command *command = new_command(queue, 0);
    command->after |= earlier;
    if (maybe())
        CHECK(clEnqueueMarker(queue->handle, &command->event));
    else
        CHECK(clEnqueueMarkerWithWaitList(queue->handle, 0, NULL, &command->event));
    end(command);
    return command;
}

/* With no `waits`, it holds later commands back behind all that the queue has. */
static void barrier(Queue *queue, CommandSet waits) {
    CommandSet earlier = waits ? 0 : with_earlier(pending_on(queue));
    Command *command = new_command(queue, waits);
    command->after |= earlier;
    if (!waits && maybe()) {
        CHECK(clEnqueueBarrier(queue->handle));
    } else if (waits && maybe() && !has_defect(NO_WAIT_FOR_EVENTS_COMMAND)) {
        /* Intel's driver waits in the call. */
        open_gates();
        CHECK(clEnqueueWaitForEvents(queue->handle, command->wait_count, command->waits));
    } else {
        CHECK(clEnqueueBarrierWithWaitList(queue->handle, EVENTS(command)));
    }
    queue->after |= with_earlier(only(command));
    end(command);
}

/* The command if it has an event, or any that has one and comes after it. */
static Command *with_event(Command *command) {
    CommandSet witnesses = 0;
    FOR_EACH(other, me->pending) {
        if (other->event && with_earlier(only(other)) & only(command))
            witnesses |= only(other);
    }
    return witnesses ? any_of(witnesses) : marker(command->queue);
}

/* Meets the need to come after `earlier`. Gives what the new command must wait for itself. */
static CommandSet order_after(Queue *queue, Command *earlier) {
    size_t way = me->lapse == DROP_FLUSHES ? 2 : pick(6);
    if (way == 0)
        await(earlier);
    else if (way == 1)
        barrier(queue, earlier->queue == queue && maybe() ? 0 : only(with_event(earlier)));
    else
        return only(with_event(earlier));
    return 0;
}

Command *begin_on(Queue *queue, const Use uses[MAX_USES]) {
    while (__builtin_popcountll(me->pending) > MAX_PENDING)
        await(any_of(me->pending));

    CommandSet waits = 0;
    FOR_EACH(earlier, me->pending) {
        bool is_ordered = (queue->after | with_earlier(waits)) & only(earlier);
        if (!is_ordered && me->lapse != DROP_WAITS && conflicts(earlier, uses)) {
            waits |= order_after(queue, earlier);
            waits &= me->pending;
        }
    }
    /* Programs also wait where they need not. */
    if (!me->lapse && me->pending && one_in(6))
        waits |= only(with_event(any_of(me->pending)));

    Command *command = new_command(queue, waits);
    memcpy(command->uses, uses, sizeof command->uses);
    if (!me->lapse && is_enabled("user-events") && one_in(6)) {
        command->gate = CREATE(clCreateUserEvent, context);
        command->waits[command->wait_count++] = command->gate;
    }
    return command;
}

cl_bool blocking(Command *command) {
    command->is_blocking = !me->lapse && one_in(3);
    if (command->is_blocking)
        prepare_to_wait();
    return command->is_blocking;
}

cl_bool blocking_write(Command *command) {
    cl_bool blocks = blocking(command);
    if (has_defect(BLOCKING_WRITE_RETURNS_EARLY))
        command->is_blocking = false;
    return blocks;
}

void *host_source(Command *command, size_t size) {
    command->host_size = size;
    return command->host = random_bytes(size);
}

void *host_destination(Command *command, size_t size) {
    command->fills_host = true;
    return host_source(command, size);
}

/* Ways for the host to learn that a command is complete */

static void poll_status(cl_event event) {
    for (cl_int status;; pause_briefly()) {
        CHECK(
            clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
        REQUIRE(status >= CL_COMPLETE);
        if (status == CL_COMPLETE)
            return;
    }
}

static void poll_profile(cl_event event) {
    cl_ulong time;
    while (clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL))
        pause_briefly();
}

static void CL_CALLBACK raise_flag(cl_event event, cl_int status, void *flag) {
    REQUIRE(event && status == CL_COMPLETE);
    *(atomic_bool *)flag = true;
}

static void await_callback(cl_event event) {
    atomic_bool flag = false;
    CHECK(clSetEventCallback(event, CL_COMPLETE, raise_flag, &flag));
    while (!flag)
        pause_briefly();
}

static void await_event(Command *command) {
    size_t way = pick(5);
    if (way >= 2)
        flush(command->queue);
    if (way == 2)
        poll_status(command->event);
    else if (way == 3 && is_enabled("callbacks") && !has_defect(LOSES_LATE_CALLBACKS))
        await_callback(command->event);
    else if (way == 4 && command->queue->properties & CL_QUEUE_PROFILING_ENABLE &&
             !has_defect(PROFILES_EARLY))
        poll_profile(command->event);
    else
        CHECK(clWaitForEvents(1, &command->event));
    complete(only(command));
}

static void await(Command *command) {
    prepare_to_wait();
    Queue *queue = command->queue;
    size_t way = queue->handle ? pick(5) : 2;
    if (way == 0 && !has_defect(FINISH_RETURNS_EARLY)) {
        CHECK(clFinish(queue->handle));
    } else if (way == 1 && is_in_order(queue)) {
        char byte;
        CHECK(clEnqueueReadBuffer(queue->handle, constants, CL_TRUE, 0, 1, &byte, 0, NULL, NULL));
    } else {
        await_event(with_event(command));
        return;
    }
    queue->needs_flush = false;
    complete(pending_on(queue));
}

void await_memory(const Memory *memory) {
    const Use all_of_it[MAX_USES] = {WRITES(memory->root)};
    FOR_EACH(command, me->pending)
        if (conflicts(command, all_of_it))
            await(command);
}

void await_everything(void) {
    while (me->pending)
        await(any_of(me->pending));
}

/* Releasing a queue flushes it, and its commands go on. */
void release_queue(Queue *queue) {
    if (pending_on(queue))
        marker(queue);
    /* Some drivers wait in the release. */
    open_gates();
    if (has_defect(TRANSFERS_OUTLAST_LATER_COMMANDS))
        CHECK(clFinish(queue->handle));
    CHECK(clReleaseCommandQueue(queue->handle));
    queue->handle = NULL;
    queue->needs_flush = false;
}

/* Steps */

void wait_for_something(void) {
    if (me->pending)
        await(any_of(me->pending));
}

void enqueue_marker(void) {
    Command *command = BEGIN(READS(any_memory(BUFFER, NULL)));
    CHECK(clEnqueueMarkerWithWaitList(QUEUE(command), EVENTS(command)));
    end(command);
    if (maybe())
        barrier(any_queue(), 0);
}

static void CL_CALLBACK count_event(cl_event event, cl_int status, void *user_data) {
    REQUIRE(event && status >= CL_COMPLETE);
    callback_ran(user_data);
}

static void CL_CALLBACK release_event(cl_event event, cl_int status, void *user_data) {
    REQUIRE(status == CL_COMPLETE);
    CHECK(clReleaseEvent(event));
    callback_ran(user_data);
}

/* A callback that the program does not wait for. */
void watch_event(void) {
    if (!me->pending)
        return;
    cl_event event = with_event(any_of(me->pending))->event;
    if (maybe()) {
        CHECK(clRetainEvent(event));
        CHECK(clSetEventCallback(event, CL_COMPLETE, release_event, expect_callback()));
    } else {
        const cl_int statuses[] = {CL_COMPLETE, CL_COMPLETE, CL_RUNNING, CL_SUBMITTED};
        cl_int status = device.version >= 200 ? ONE_OF(statuses) : CL_COMPLETE;
        CHECK(clSetEventCallback(event, status, count_event, expect_callback()));
    }
}
