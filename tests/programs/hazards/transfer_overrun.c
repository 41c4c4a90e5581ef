// case: read | args=read | finds=error:transfer-overrun
//   | says=clEnqueueReadBuffer writes 1,024 bytes into the mapped region of mem#2, which ends after 256 bytes
// case: inside | args=inside | finds=error:transfer-overrun | says=which ends after 1,020 bytes
// case: pitched | args=pitched | finds=error:transfer-overrun
//   | says=clEnqueueWriteBufferRect reads 1,536 bytes from the mapped region of mem#2
// case: then-aborts | args=then-aborts | plain=crash
//   | finds=error:transfer-overrun,error:crash-outside-call
//   | says=cause: likely the program; transfer-overrun at #
// case: allocation | args=allocation | finds=error:transfer-overrun
//   | says=writes 1,024 bytes into svm#1, which ends after 1,023 bytes
// case: whole | args=whole | absent=transfer-overrun
// case: two-halves | args=two-halves | absent=transfer-overrun
// case: refused | args=refused | absent=transfer-overrun

/* A mapped staging buffer is the host memory of a transfer. The buffer is longer than what is
 * mapped of it, so that on PoCL an overrun harms nothing. */
#include "../common.h"

static char *map(cl_mem staging, size_t offset, size_t size) {
    return CREATE(clEnqueueMapBuffer, queue, staging, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, offset,
                  size, 0, NULL, NULL);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "read inside pitched then-aborts allocation whole two-halves refused");
    set_up();
    cl_mem data = new_buffer(7);
    cl_mem staging = CREATE(clCreateBuffer, context, CL_MEM_ALLOC_HOST_PTR, 4 * BYTES, NULL);
    size_t mapped = BYTES;
    if (mode_is("read") || mode_is("then-aborts"))
        mapped = N;
    if (mode_is("two-halves"))
        mapped = BYTES / 2;
    char *host = map(staging, 0, mapped);
    char *second_half = mode_is("two-halves") ? map(staging, mapped, mapped) : NULL;

    if (mode_is("pitched")) {
        const size_t origin[3] = {0}, two_rows[3] = {BYTES / 2, 2, 1};
        CHECK(clEnqueueWriteBufferRect(queue, data, CL_TRUE, origin, origin, two_rows, 0, 0, BYTES,
                                       0, host, 0, NULL, NULL));
    } else if (mode_is("allocation")) {
        // The allocator rounds this size up.
        void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES - 1, 0);
        CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, host, BYTES, 0, NULL, NULL));
        clSVMFree(context, shared);
    } else if (mode_is("refused")) {
        EXPECT(CL_INVALID_VALUE,
               clEnqueueReadBuffer(queue, data, CL_TRUE, 0, 2 * BYTES, host, 0, NULL, NULL));
    } else {
        char *start = mode_is("inside") ? host + sizeof(cl_int) : host;
        CHECK(clEnqueueReadBuffer(queue, data, CL_TRUE, 0, BYTES, start, 0, NULL, NULL));
    }
    if (mode_is("then-aborts"))
        abort();

    if (second_half)
        CHECK(clEnqueueUnmapMemObject(queue, staging, second_half, 0, NULL, NULL));
    CHECK(clEnqueueUnmapMemObject(queue, staging, host, 0, NULL, NULL));
    CHECK(clReleaseMemObject(staging));
    CHECK(clReleaseMemObject(data));
    tear_down();
}
