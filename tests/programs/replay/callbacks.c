// case: event | args=event | options=--capture
// case: unchanged | args=unchanged | options=--capture
// case: every-status | args=every-status | options=--capture
// case: refused | args=refused | options=--capture
// case: destructors | args=destructors | options=--capture
// case: svm-free | args=svm-free | options=--capture
// case: svm-pool | args=svm-pool | options=--capture
// case: in-wait | args=in-wait | options=--capture
// case: gated-destructor | args=gated-destructor | options=--capture
// case: no-data | args=no-data | options=--capture

/* Callbacks whose user_data is null. Each mode but the last also reads something back. */
#include "../common.h"

static atomic_bool called;

static void CL_CALLBACK on_event(cl_event event, cl_int status, void *nothing) {
    (void)event, (void)status, (void)nothing;
    called = true;
}

static void CL_CALLBACK ignore(cl_event event, cl_int status, void *nothing) {
    (void)event, (void)status, (void)nothing;
}

static void CL_CALLBACK on_mem(cl_mem mem, void *nothing) {
    (void)mem, (void)nothing;
    called = true;
}

static void CL_CALLBACK on_context(cl_context gone, void *nothing) {
    (void)gone, (void)nothing;
}

static void CL_CALLBACK keep(cl_command_queue on, cl_uint count, void **pointers, void *nothing) {
    (void)on, (void)count, (void)pointers, (void)nothing;
    called = true;
}

static void CL_CALLBACK release(cl_command_queue on, cl_uint count, void **pointers, void *nothing) {
    (void)on, (void)nothing;
    for (cl_uint i = 0; i < count; i++)
        clSVMFree(context, pointers[i]);
    called = true;
}

static void await_callback(void) {
    CHECK(clFlush(queue));
    await_flag(&called);
    called = false;
}

static void event(void) {
    static cl_int values[N];
    cl_event read;
    if (mode_is("unchanged"))
        set_all(values, 3);
    CHECK(clEnqueueReadBuffer(queue, new_buffer(3), CL_FALSE, 0, BYTES, values, 0, NULL, &read));
    if (mode_is("refused"))
        EXPECT(CL_INVALID_VALUE, clSetEventCallback(read, CL_QUEUED, on_event, NULL));
    CHECK(clSetEventCallback(read, CL_RUNNING, ignore, NULL));
    CHECK(clSetEventCallback(read, CL_COMPLETE, on_event, NULL));
    await_callback();
    require_all(values, 3);
}

/* A launch follows a read, and has a callback for each status that it goes through. */
static void every_status(cl_command_queue on) {
    static cl_int values[N];
    cl_mem buffer = new_buffer(3);
    cl_kernel kernel = build_increment();
    cl_event gate = new_gate(), read, launched;
    set_mem_arg(kernel, 0, buffer);
    CHECK(clEnqueueReadBuffer(on, buffer, CL_FALSE, 0, BYTES, values, 1, &gate, &read));
    CHECK(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &(size_t){N}, NULL, 1, &read, &launched));
    for (cl_int status = CL_SUBMITTED; status >= CL_COMPLETE; status--)
        CHECK(clSetEventCallback(launched, status, ignore, NULL));
    open_gate(gate);
    CHECK(clWaitForEvents(1, &launched));
    require_all(values, 3);
    require_buffer(buffer, 4);
}

static void every_status_in_both_orders(void) {
    every_status(queue);
    every_status(new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
}

static void CL_CALLBACK release_event(cl_event event, cl_int status, void *nothing) {
    (void)status, (void)nothing;
    CHECK(clReleaseEvent(event));
}

/* Some drivers run these callbacks inside the read. */
static void in_wait(void) {
    cl_mem buffer = new_buffer(0);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);
    for (int round = 0; round < 3; round++) {
        cl_event launched;
        launch(queue, kernel, &launched);
        CHECK(clSetEventCallback(launched, CL_COMPLETE, release_event, NULL));
    }
    require_buffer(buffer, 3);
}

static void destructors(void) {
    cl_mem buffer = new_buffer(4);
    CHECK(clSetMemObjectDestructorCallback(buffer, on_mem, NULL));
    CHECK(clSetContextDestructorCallback(context, on_context, NULL));
    require_buffer(buffer, 4);
    CHECK(clReleaseMemObject(buffer));
    await_callback();
}

/* Only a read behind a user event holds the buffer. */
static void gated_destructor(void) {
    static cl_int values[N];
    cl_mem buffer = new_buffer(4);
    cl_event gate = new_gate();
    CHECK(clSetMemObjectDestructorCallback(buffer, on_mem, NULL));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, values, 1, &gate, NULL));
    CHECK(clReleaseMemObject(buffer));
    open_gate(gate);
    await_callback();
    set_all(values, -1);
}

/* With a callback, clEnqueueSVMFree frees nothing, so a pool can hand the memory out again. */
static void svm(bool is_pooled) {
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    for (cl_int round = 1; round <= (is_pooled ? 2 : 1); round++) {
        cl_int values[N];
        CHECK(clEnqueueSVMMemFill(queue, shared, &round, sizeof round, BYTES, 0, NULL, NULL));
        CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, values, shared, BYTES, 0, NULL, NULL));
        require_all(values, round);
        CHECK(clEnqueueSVMFree(queue, 1, &shared, is_pooled ? keep : release, NULL, 0, NULL, NULL));
        await_callback();
    }
    CHECK(clFinish(queue));
    if (is_pooled)
        clSVMFree(context, shared);
}

static void free_unused(void) {
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    CHECK(clEnqueueSVMFree(queue, 1, &shared, release, NULL, 0, NULL, NULL));
    await_callback();
}

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "event every-status refused destructors svm-free svm-pool in-wait gated-destructor "
              "unchanged no-data");
    set_up();
    if (mode_is("event") || mode_is("refused") || mode_is("unchanged"))
        event();
    else if (mode_is("every-status"))
        every_status_in_both_orders();
    else if (mode_is("destructors"))
        destructors();
    else if (mode_is("in-wait"))
        in_wait();
    else if (mode_is("gated-destructor"))
        gated_destructor();
    else if (mode_is("no-data"))
        free_unused();
    else
        svm(mode_is("svm-pool"));
    tear_down();
}
