// case: threads | quirk=not-thread-safe | options=--fix serialize-calls | plain=crash | traced=0

/* Two threads call at once, while a third blocks until one of them sets its user event. */
#include "../common.h"

static void *ask(void *buffer) {
    for (int i = 0; i < 40; i++) {
        size_t size;
        CHECK(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
    }
    return NULL;
}

static void *read_back(void *buffer) {
    require_buffer(buffer, 0);
    return NULL;
}

int main(void) {
    set_up();
    static cl_int values[N];
    cl_mem buffer = new_buffer(1);
    cl_event gate = new_gate();
    write_behind(gate, buffer, values, NULL);
    pthread_t reader = start_thread(read_back, buffer), asker = start_thread(ask, buffer);
    ask(buffer);
    open_gate(gate);
    pthread_join(asker, NULL);
    pthread_join(reader, NULL);
    tear_down();
}
