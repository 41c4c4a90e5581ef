// libs: -rdynamic

/* Learns of a read's end from a later marker, and counts the events that are then given back. */
#include "../common.h"

static int references;

void on_driver_call(const char *function) {
    references += (strcmp(function, "retain") == 0) - (strcmp(function, "release") == 0);
}

int main(void) {
    static cl_int values[N];
    set_up();
    cl_mem buffer = new_buffer(0);
    cl_event marker;
    references = 0;
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, BYTES, values, 0, NULL, NULL));
    CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker));
    CHECK(clWaitForEvents(1, &marker));
    printf("events given back: %d\n", -references);
    CHECK(clReleaseEvent(marker));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
