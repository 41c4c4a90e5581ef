// case: legal

/* Reads reference counts, which a tracer's own references must not change. */
#include "../common.h"

static void require_counts(cl_mem buffer, cl_event event, cl_uint expected) {
    cl_uint count;
    CHECK(clGetMemObjectInfo(buffer, CL_MEM_REFERENCE_COUNT, sizeof count, &count, NULL));
    REQUIRE(count == expected, "the buffer has %u references, not %u", count, expected);
    CHECK(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof count, &count, NULL));
    REQUIRE(count == expected, "the event has %u references, not %u", count, expected);
}

int main(void) {
    set_up();
    cl_mem buffer = new_buffer(0);
    cl_event event = new_gate();
    require_counts(buffer, event, 1);
    CHECK(clRetainMemObject(buffer));
    CHECK(clRetainEvent(event));
    require_counts(buffer, event, 2);
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseEvent(event));
    require_counts(buffer, event, 1);

    open_gate(event);
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
