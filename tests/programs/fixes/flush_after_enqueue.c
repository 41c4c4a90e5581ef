// case: polled | quirk=needs-flush | options=--fix flush-after-enqueue | plain=hang | traced=0

/* Polls a write whose queue it has not flushed. */
#include "../common.h"

int main(void) {
    set_up();
    static cl_int values[N];
    cl_mem buffer = new_buffer(1);
    cl_event write;
    write_behind(NULL, buffer, values, &write);
    EXPECT(CL_COMPLETE, poll_event(write));
    require_buffer(buffer, 0);
    tear_down();
}
