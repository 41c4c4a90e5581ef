// case: read-while-writable | args=read-while-writable | finds=error:use-while-mapped
//   | says=clEnqueueReadBuffer reads mem#1 while it is mapped for writing
// case: write-while-readable | args=write-while-readable | finds=error:use-while-mapped
//   | says=writes mem#1 while it is mapped for reading
//   | says=clEnqueueMapBuffer mapped bytes 0 to 511 of mem#1
// case: legal | args=legal | absent=use-while-mapped
// case: legal-other-half | args=legal-other-half | absent=use-while-mapped

/* A command touches a buffer whose first half is mapped. Reading under a map for reading is
 * legal, and so is writing the other half. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "read-while-writable write-while-readable legal legal-other-half");
    set_up();
    static cl_int values[N];
    const size_t half = BYTES / 2;
    cl_mem buffer = new_buffer(0);
    cl_map_flags flags = mode_is("read-while-writable") ? CL_MAP_WRITE : CL_MAP_READ;
    void *mapped =
        CREATE(clEnqueueMapBuffer, queue, buffer, CL_TRUE, flags, 0, half, 0, NULL, NULL);

    size_t offset = mode_is("legal-other-half") ? half : 0;
    if (mode_is("read-while-writable") || mode_is("legal"))
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, offset, half, values, 0, NULL, NULL));
    else
        CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, offset, half, values, 0, NULL, NULL));

    CHECK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
    CHECK(clFinish(queue));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
