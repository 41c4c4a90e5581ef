// case: past-the-end | args=past-the-end | finds=note:call-failed
// case: legal | args=legal | absent=call-failed

/* A read's range ends after the buffer does. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "past-the-end legal");
    set_up();
    cl_int values[N];
    cl_mem buffer = new_buffer(0);
    size_t offset = mode_is("legal") ? 0 : sizeof(cl_int);
    EXPECT(offset ? CL_INVALID_VALUE : CL_SUCCESS,
           clEnqueueReadBuffer(queue, buffer, CL_TRUE, offset, BYTES, values, 0, NULL, NULL));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
