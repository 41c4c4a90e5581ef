// case: not-acquired | quirk=more-extensions | args=not-acquired | finds=error:interop-state
//   | says=mem#1, which is external memory, is used without being acquired
// case: after-release | quirk=more-extensions | args=after-release | finds=error:interop-state
//   | says=clEnqueueReleaseExternalMemObjectsKHR handed back mem#1
// case: acquired-twice | quirk=more-extensions | args=acquired-twice | finds=note:interop-state
// case: legal | quirk=more-extensions | args=legal | absent=interop-state,uninitialised-read

/* The acquire and the release of imported memory do not bracket its use. */
#include "../common.h"

enum { EXTERNAL_MEMORY_HANDLE_OPAQUE_FD = 0x2060 };

static void hand_over(const char *name, cl_mem mem) {
    cl_int (*function)(cl_command_queue, cl_uint, const cl_mem *, cl_uint, const cl_event *,
                       cl_event *) = clGetExtensionFunctionAddressForPlatform(platform, name);
    REQUIRE(function, "the driver has no %s", name);
    CHECK(function(queue, 1, &mem, 0, NULL, NULL));
}

static void use(cl_mem buffer) {
    cl_int one = 1;
    CHECK(clEnqueueFillBuffer(queue, buffer, &one, sizeof one, 0, BYTES, 0, NULL, NULL));
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "not-acquired after-release acquired-twice legal");
    set_up();
    cl_mem_properties properties[] = {EXTERNAL_MEMORY_HANDLE_OPAQUE_FD, 3, 0};
    cl_mem imported = CREATE(clCreateBufferWithProperties, context, properties, 0, BYTES, NULL);
    cl_mem plain = CREATE(clCreateBufferWithProperties, context, NULL, 0, BYTES, NULL);
    use(plain);

    if (mode_is("not-acquired"))
        use(imported);
    hand_over("clEnqueueAcquireExternalMemObjectsKHR", imported);
    if (mode_is("acquired-twice"))
        hand_over("clEnqueueAcquireExternalMemObjectsKHR", imported);
    use(imported);
    hand_over("clEnqueueReleaseExternalMemObjectsKHR", imported);
    if (mode_is("after-release"))
        use(imported);

    CHECK(clFinish(queue));
    CHECK(clReleaseMemObject(imported));
    CHECK(clReleaseMemObject(plain));
    tear_down();
}
