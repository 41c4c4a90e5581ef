// case: queues | args=queues | finds=warning:leak
//   | says=40 queues from one clCreateCommandQueue call were never released
// case: crash | args=crash | plain=crash | finds=warning:leak,error:crash-outside-call
// case: bytes | args=bytes | finds=warning:leak | says=40 memory objects (41,943,040 bytes)
// case: contexts | args=contexts | finds=warning:leak | says=contexts from one clCreateContext
// case: released-later | args=released-later | absent=leak
// case: used-again | args=used-again | finds=note:leak
// case: threads | args=threads | finds=note:leak

/* Each round makes a queue, a buffer or a context, and works with it.
 * `endless` and `endless-bytes` go on for good. `pool` takes its time, and releases all. */
#include "../common.h"

enum { ROUNDS = 40 };

static void work(cl_command_queue on, cl_mem buffer) {
    cl_int value;
    CHECK(clEnqueueFillBuffer(on, buffer, &(cl_int){7}, sizeof value, 0, BYTES, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(on, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    EXPECT(7, value);
}

static void *work_on_queue(void *on) {
    cl_mem buffer = new_buffer(0);
    work(on, buffer);
    CHECK(clReleaseMemObject(buffer));
    return NULL;
}

static void use_pool(void) {
    enum { POOL = 300 };
    cl_mem pool[POOL];
    for (int round = 0; round < POOL; round++) {
        work(queue, pool[round] = CREATE(clCreateBuffer, context, 0, 2 << 20, NULL));
        sleep_ms(round < 200 ? 0 : 15);
    }
    for (int round = 0; round < POOL; round++) {
        work(queue, pool[round]);
        CHECK(clReleaseMemObject(pool[round]));
    }
}

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "queues crash endless bytes endless-bytes pool contexts released-later used-again "
              "threads");
    set_up();
    if (mode_is("pool")) {
        use_pool();
        tear_down();
        return 0;
    }
    bool is_endless = mode_is("endless") || mode_is("endless-bytes");
    cl_command_queue queues[ROUNDS];
    for (int round = 0; round < ROUNDS || is_endless; round++) {
        if (mode_is("bytes") || mode_is("endless-bytes")) {
            work(queue, CREATE(clCreateBuffer, context, 0, 1 << 20, NULL));
        } else if (mode_is("contexts")) {
            CHECK(clReleaseCommandQueue(queue));
            open_context(NULL);
            work_on_queue(queue);
        } else if (mode_is("threads")) {
            run_on_thread(work_on_queue, new_queue(0));
        } else {
            work_on_queue(queues[round % ROUNDS] = new_queue(0));
        }
        if (round > (mode_is("endless") ? 200 : 500))
            sleep_ms(100);
    }
    if (mode_is("crash"))
        abort();
    for (int round = 0; round < ROUNDS; round++) {
        if (mode_is("used-again"))
            work_on_queue(queues[round]);
        if (mode_is("released-later"))
            CHECK(clReleaseCommandQueue(queues[round]));
    }
    tear_down();
}
