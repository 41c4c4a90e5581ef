// case: stalled | args=stalled | options=--fix stall-timeout --stall 0.2 | plain=hang | traced=0
//   | finds=error:stalled-command | says=stall-timeout ends a stalled clFinish
// case: slow | args=slow | options=--fix stall-timeout --stall 1

/* Waits in every way behind a user event, or for a queue that is slow but gets on. */
#include "../common.h"

static void wait_in_vain(void) {
    cl_int source[N], result[N], error;
    cl_mem buffer = new_buffer(1), written = new_buffer(1);
    cl_event gate = new_gate(), fill;
    CHECK(clEnqueueFillBuffer(queue, buffer, &(cl_int){2}, sizeof(cl_int), 0, BYTES, 1, &gate, &fill));
    EXPECT(CL_OUT_OF_RESOURCES, clFinish(queue));
    EXPECT(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(1, &fill));
    set_all(source, 3);
    set_all(result, 4);
    EXPECT(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
           clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, result, 0, NULL, NULL));
    EXPECT(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
           clEnqueueWriteBuffer(queue, written, CL_TRUE, 0, BYTES, source, 0, NULL, NULL));
    clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, &error);
    EXPECT(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, error);
    EXPECT(CL_OUT_OF_RESOURCES, poll_event(fill));

    /* The commands run after all, and must keep off memory that is the program's again. */
    set_all(source, 5);
    open_gate(gate);
    while (clFinish(queue) != CL_SUCCESS)
        continue;
    require_all(result, 4);
    require_buffer(written, 3);
}

static void CL_CALLBACK dawdle(void *unused) {
    (void)unused;
    sleep_ms(100);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "stalled slow");
    set_up();
    if (mode_is("stalled"))
        wait_in_vain();
    for (int i = 0; i < 15 && mode_is("slow"); i++)
        CHECK(clEnqueueNativeKernel(queue, dawdle, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    tear_down();
}
