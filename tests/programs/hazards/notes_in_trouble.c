// case: healthy | quirk= | args=healthy | finds=note:cross-thread-release
// case: other-object | quirk=zombie-memory | args=other-object | finds=error:use-after-release
//   | hides=cross-thread-release,leak
// case: stale-handle | quirk=zombie-memory | args=stale-handle | finds=error:use-after-release
//   | shows=cross-thread-release | hides=leak | says=mem#20 was created on thread 1
//   | says=this may bear on use-after-release
// case: crash-at-once | quirk= | args=crash-at-once | plain=crash | finds=error:crash-outside-call
//   | shows=cross-thread-release,call-failed | says=mem#30 was created on thread 1
// case: crash-later | quirk= | args=crash-later | plain=crash | finds=error:crash-outside-call
//   | hides=cross-thread-release,call-failed

/* Other threads release many buffers, which is legal. Then something goes wrong, with or without a
 * link to one of those releases. */
#include "../common.h"

static cl_int ask_size(cl_mem buffer, cl_mem_info name) {
    size_t size;
    return clGetMemObjectInfo(buffer, name, sizeof size, &size, NULL);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "healthy other-object stale-handle crash-at-once crash-later");
    set_up();
    cl_mem buffers[30];
    for (int i = 0; i < 30; i++)
        buffers[i] = new_buffer(0);
    cl_mem own = new_buffer(0);
    for (int i = 0; i < 30; i++)
        run_on_thread(release_mem, buffers[i]);
    EXPECT(CL_INVALID_VALUE, ask_size(own, 0));
    require_buffer(own, 0);

    if (mode_is("stale-handle"))
        ask_size(buffers[19], CL_MEM_SIZE);
    if (mode_is("other-object")) {
        CHECK(clReleaseMemObject(own));
        ask_size(own, CL_MEM_SIZE);
    }
    if (mode_is("crash-later"))
        for (int i = 0; i < 10; i++)
            require_buffer(own, 0);
    if (mode_is("crash-at-once") || mode_is("crash-later"))
        *(volatile int *)NULL = 0;
    CHECK(clFinish(queue));
}
