// libs: -rdynamic

/* Retains and releases its queue and context, as C++ wrappers do at each copy, and counts the
 * questions that the inline driver gets meanwhile. */
#include "../common.h"

static int questions;

void on_driver_call(const char *function) {
    questions += strcmp(function, "get_info") == 0;
}

int main(void) {
    set_up();
    cl_event gate = new_gate(), marker;
    CHECK(clEnqueueMarkerWithWaitList(queue, 1, &gate, &marker));
    questions = 0;
    CHECK(clRetainCommandQueue(queue));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clRetainContext(context));
    CHECK(clReleaseContext(context));
    EXPECT(0, questions);
    open_gate(gate);
    CHECK(clWaitForEvents(1, &marker));
    CHECK(clReleaseEvent(marker));
    tear_down();
    puts("done");
}
