// case: looked-up | quirk= | args=looked-up | finds=warning:uninitialised-read
// case: called | quirk= | args=called | finds=note:uninitialised-read
//   | dumps=calls clEnqueueClearQUIRK, which is unknown to cltap
// case: guarded | quirk=zombie-memory | args=stale | options=--fix guard-handles | traced=1
//   | finds=error:use-after-release
// case: arguments | quirk= | args=arguments | dumps=calls clDigitsQUIRK
// case: peer-copy | quirk=more-extensions | args=peer-copy
//   | absent=uninitialised-read,wrong-context | dumps=P2PAMD(queue#1, src_buffer=mem#2

/* A buffer is read that only a vendor's function can have written. To have that function's address
 * excuses nothing. */
#include "../common.h"

static void *look_up(const char *name) {
    void *function = clGetExtensionFunctionAddressForPlatform(platform, name);
    REQUIRE(function, "the driver has no %s", name);
    return function;
}

static void copy_from_another_context(cl_mem target) {
    cl_int (*copy)(cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, cl_uint,
                   const cl_event *, cl_event *) = look_up("clEnqueueCopyBufferP2PAMD");
    cl_context peer = CREATE(clCreateContext, NULL, 1, &device, NULL, NULL);
    static cl_int zeros[N];
    cl_mem source = CREATE(clCreateBuffer, peer, CL_MEM_COPY_HOST_PTR, BYTES, zeros);
    CHECK(copy(queue, source, target, 0, 0, BYTES, 0, NULL, NULL));
    CHECK(clReleaseMemObject(source));
    CHECK(clReleaseContext(peer));
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "looked-up called stale arguments peer-copy");
    set_up();
    cl_int (*clear)(cl_command_queue, cl_mem, size_t) = look_up("clEnqueueClearQUIRK");
    double (*digits)(int, double, int, double, int, double, int, double, int, double, int, int) =
        look_up("clDigitsQUIRK");
    if (mode_is("arguments")) {
        for (int round = 0; round < 2; round++)
            REQUIRE(digits(1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3) == 123456789123, "wrong digits");
    } else if (mode_is("stale")) {
        /* This one is not kept, so only its address tells that it is dead. */
        static cl_int values[N];
        cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, values);
        CHECK(clReleaseMemObject(buffer));
        require_buffer(buffer, 0);
    } else {
        cl_mem buffer = CREATE(clCreateBuffer, context, 0, BYTES, NULL);
        if (mode_is("called"))
            CHECK(clear(queue, buffer, BYTES));
        if (mode_is("peer-copy"))
            copy_from_another_context(buffer);
        cl_int values[N];
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
        CHECK(clReleaseMemObject(buffer));
    }
    tear_down();
}
