// case: legal | absent=command-failed,stalled-command

/* Cancels two writes by giving their user event a negative status. It holds both writes' events,
 * because PoCL 3.1 aborts when a command fails whose event nobody holds. */
#include "../common.h"

int main(void) {
    set_up();
    static cl_int values[N];
    cl_mem buffer = new_buffer(1), bystander = new_buffer(2);
    cl_event gate = new_gate(), writes[2];
    write_behind(gate, buffer, values, &writes[0]);
    write_behind(NULL, buffer, values, &writes[1]);

    CHECK(clSetUserEventStatus(gate, -1));
    EXPECT(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(2, writes));
    for (int i = 0; i < 2; i++) {
        REQUIRE(status_of(writes[i]) < 0, "write %d was not cancelled", i);
        CHECK(clReleaseEvent(writes[i]));
    }
    require_buffer(bystander, 2);

    CHECK(clReleaseEvent(gate));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseMemObject(bystander));
    tear_down();
}
