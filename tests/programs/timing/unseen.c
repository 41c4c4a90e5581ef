// case: answers | args=answers | options=--profile
// case: captured | args=answers | options=--capture
// case: destructor | args=destructor | options=--profile
// case: threads | args=threads | options=--profile
// case: callbacks | args=callbacks | options=--profile

/* What a program could notice of --profile. `answers` prints it, to compare with a plain run. */
#include "../common.h"

static cl_uint references(cl_event event) {
    cl_uint count = 0;
    CHECK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof count, &count, NULL));
    return count;
}

static void print_queue(cl_command_queue on, cl_kernel kernel) {
    cl_ulong flags = 0, list[8] = {0}, time = 7;
    size_t size = 0;
    CHECK(clGetCommandQueueInfo(on, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    cl_int status = clGetCommandQueueInfo(on, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size);
    printf("flags %lu, list %d %zu: %lu %lu %lu\n", flags, status, size, list[0], list[1], list[2]);
    printf("in little room %d\n", clGetCommandQueueInfo(on, CL_QUEUE_PROPERTIES_ARRAY, 8, list, NULL));

    cl_event gate = new_gate(), event;
    CHECK(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &(size_t){N}, NULL, 1, &gate, &event));
    printf("a pending event has %u references\n", references(event));
    open_gate(gate);
    launch(on, kernel, NULL);
    CHECK(clFinish(on));
    CHECK(clReleaseCommandQueue(on));
    status = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL);
    printf("profiling gives %d, and %s the answer\n", status, time == 7 ? "leaves" : "writes");
    CHECK(clReleaseEvent(event));
}

static cl_uint queue_references(void) {
    cl_uint count = 0;
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof count, &count, NULL));
    return count;
}

static void answers(cl_kernel kernel) {
    const cl_queue_properties lists[][3] = {
        {0}, {CL_QUEUE_PROPERTIES, 0}, {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE}};
    print_queue(new_queue(0), kernel);
    print_queue(new_queue(CL_QUEUE_PROFILING_ENABLE), kernel);
    print_queue(CREATE(clCreateCommandQueueWithProperties, context, device, NULL), kernel);
    for (int i = 0; i < 3; i++)
        print_queue(CREATE(clCreateCommandQueueWithProperties, context, device, lists[i]), kernel);
    cl_int error = 0;
    clCreateCommandQueue(context, device, 1 << 20, &error);
    printf("bad flags give %d\n", error);

    /* Nothing tells the library that these commands end. A driver may keep the last one's event. */
    cl_uint idle = queue_references();
    for (int i = 0; i < 10; i++)
        launch(queue, kernel, NULL);
    CHECK(clFlush(queue));
    while (queue_references() > idle + 2)
        sleep_ms(1);
}

static void CL_CALLBACK context_died(cl_context dead, void *flag) {
    (void)dead;
    *(atomic_bool *)flag = true;
}

/* Lets go of everything while a command is pending, and waits for the context to die. */
static void destructor(cl_kernel kernel, cl_mem buffer) {
    static atomic_bool died;
    CHECK(clSetContextDestructorCallback(context, context_died, &died));
    cl_event gate = new_gate();
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, NULL, 1, &gate, NULL));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    open_gate(gate);
    await_flag(&died);
}

enum { LAUNCHES = 300 };

static void *launch_many(void *kernel) {
    for (int i = 1; i <= LAUNCHES; i++) {
        launch(queue, kernel, NULL);
        if (i % 70 == 0)
            CHECK(clFinish(queue));
    }
    return NULL;
}

/* Many commands overtake one that waits. */
static void overtake(void) {
    cl_command_queue unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem stuck = new_buffer(0), free_to_go = new_buffer(0);
    cl_event gate = new_gate();
    cl_int value = 0;
    CHECK(clEnqueueFillBuffer(unordered, stuck, &value, 4, 0, 4, 1, &gate, NULL));
    for (int i = 0; i < 9000; i++) {
        cl_event filled;
        CHECK(clEnqueueFillBuffer(unordered, free_to_go, &value, 4, 0, 4, 0, NULL, &filled));
        if (i % 100 == 0)
            CHECK(clWaitForEvents(1, &filled));
        CHECK(clReleaseEvent(filled));
    }
    open_gate(gate);
    CHECK(clFinish(unordered));
    CHECK(clReleaseMemObject(stuck));
    CHECK(clReleaseMemObject(free_to_go));
    CHECK(clReleaseCommandQueue(unordered));
}

static atomic_bool chain_ended;

/* Each launch is made by the callback of the one before. */
static void CL_CALLBACK launch_next(cl_event before, cl_int status, void *kernel) {
    static atomic_int launched;
    (void)before, (void)status;
    if (launched++ == LAUNCHES) {
        chain_ended = true;
        return;
    }
    cl_event event;
    launch(queue, kernel, &event);
    CHECK(clSetEventCallback(event, CL_COMPLETE, launch_next, kernel));
    CHECK(clReleaseEvent(event));
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "answers destructor threads callbacks overtaken long");
    set_up();
    cl_kernel kernel = build_increment();
    cl_mem buffer = new_buffer(0);
    set_mem_arg(kernel, 0, buffer);
    if (mode_is("destructor")) {
        destructor(kernel, buffer);
        return 0;
    } else if (mode_is("answers")) {
        answers(kernel);
    } else if (mode_is("overtaken")) {
        overtake();
    } else if (mode_is("long")) {
        for (int i = 0; i < 200; i++)
            launch_many(kernel);
    } else if (mode_is("threads")) {
        pthread_t other = start_thread(launch_many, kernel);
        launch_many(kernel);
        pthread_join(other, NULL);
    } else {
        launch_next(NULL, CL_COMPLETE, kernel);
        await_flag(&chain_ended);
    }
    CHECK(clFinish(queue));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
