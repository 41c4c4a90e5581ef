// case: rules-kept | quirk=zombie-memory,unload-crash | args=rules-kept | plain=crash
//   | finds=error:crash-in-call | says=cause: likely the driver; the call's handles were valid
// case: dead-argument | quirk=zombie-memory,unload-crash | args=dead-argument | plain=crash
//   | finds=error:crash-in-call,error:use-after-release
//   | says=cause: likely the program; see use-after-release at #
// case: earlier-damage | quirk=zombie-memory,unload-crash | args=earlier-damage | plain=crash
//   | finds=error:crash-in-call,error:use-after-release
//   | says=cause: likely the program; use-after-release at #
// case: suppressed-damage | quirk=zombie-memory,unload-crash | args=earlier-damage | plain=crash
//   | toml=suppress = ['use-after-release'] | finds=error:crash-in-call
//   | says=cause: likely the program; use-after-release at #
// case: kernel-ran | quirk=zombie-memory,unload-crash | args=kernel-ran | plain=crash
//   | finds=error:crash-in-call | says=cause: the trace cannot tell; on a CPU device
// case: kernel-verified | quirk=zombie-memory,unload-crash | args=kernel-ran | options=--verify
//   | plain=crash | finds=error:crash-in-call | says=cause: likely the driver
// case: transfer-pending | quirk=zombie-memory,unload-crash | args=transfer-pending | plain=crash
//   | finds=error:crash-in-call | says=cause: the trace cannot tell; a transfer was in flight
// case: short-host-memory | args=short-host-memory | plain=crash | finds=error:crash-in-call
//   | says=cause: the trace cannot tell; the host memory that the call was given may be too short
// case: read-only-answer | args=read-only-answer | plain=crash | finds=error:crash-in-call
//   | says=cause: the trace cannot tell; the host memory that the call was given
// case: read-only-event | args=read-only-event | plain=crash | finds=error:crash-in-call
//   | says=cause: the trace cannot tell; a bad pointer for one of the call's outputs
// case: read-only-count | args=read-only-count | plain=crash | finds=error:crash-in-call
//   | says=cause: the trace cannot tell; a bad pointer for one of the call's outputs

/* The process dies inside a call, after the program has kept the rules or broken one. */
#include "../common.h"

#include <sys/mman.h>

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "rules-kept dead-argument earlier-damage kernel-ran transfer-pending "
              "short-host-memory read-only-answer read-only-event read-only-count");
    set_up();
    enum { LONG = 1 << 20 };
    char *pages = mmap(NULL, LONG, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED, "cannot map memory");
    static cl_int values[N];
    cl_mem buffer = new_buffer(0), old = new_buffer(0);

    if (mode_is("dead-argument") || mode_is("kernel-ran")) {
        cl_kernel kernel = build_increment();
        set_mem_arg(kernel, 0, old);
        if (mode_is("dead-argument")) {
            CHECK(clReleaseMemObject(old));
            launch(queue, kernel, (cl_event *)pages);
        }
        launch(queue, kernel, NULL);
        CHECK(clFinish(queue));
    } else if (mode_is("earlier-damage")) {
        CHECK(clReleaseMemObject(old));
        require_buffer(old, 0);
    } else if (mode_is("transfer-pending")) {
        write_behind(new_gate(), buffer, values, NULL);
    } else if (mode_is("short-host-memory")) {
        REQUIRE(mprotect(pages + LONG / 2, LONG / 2, PROT_NONE) == 0, "cannot protect memory");
        CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, LONG, pages);
    } else if (mode_is("read-only-answer")) {
        clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof(size_t), pages, NULL);
    } else if (mode_is("read-only-event")) {
        clEnqueueMarkerWithWaitList(queue, 0, NULL, (cl_event *)pages);
    } else if (mode_is("read-only-count")) {
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, (cl_uint *)pages);
    }
    clUnloadPlatformCompiler(platform);
}
