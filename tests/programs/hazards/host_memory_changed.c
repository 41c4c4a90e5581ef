// case: changed | args=finish | plain=1 | finds=error:host-memory-changed
//   | says=the source of a non-blocking write changed while the write was pending
//   | says=clEnqueueWriteBuffer of mem#1 on queue#1 takes 1,048,576 bytes
//   | says=it changed before this clFinish | says=--fix snapshot-writes
// case: wait | args=wait | plain=1 | finds=error:host-memory-changed
// case: poll | args=poll | plain=1 | finds=error:host-memory-changed
// case: callback | args=callback | plain=1 | finds=error:host-memory-changed
//   | says=it changed before the program's callback ran
// case: read-into-source | args=read | plain=1 | finds=error:host-memory-changed
// case: unmapped | quirk= | args=unmapped | finds=error:host-memory-changed | says=was unmapped
// case: one-int | args=one-int | options=--verify | plain=1 | finds=error:host-memory-changed
// case: legal | args=legal | absent=host-memory-changed
// case: legal-sandboxed | args=legal sandbox | absent=host-memory-changed
// case: sandboxed | args=finish sandbox | plain=1 | finds=error:host-memory-changed
// case: sandboxed-one-int | args=one-int sandbox | options=--verify | plain=1
//   | finds=error:host-memory-changed
// case: sandboxed-unmapped | quirk= | args=unmapped sandbox | finds=error:host-memory-changed
//   | says=was unmapped
// case: sandboxed-snapshot | args=finish sandbox | options=--fix snapshot-writes | plain=1
//   | traced=0 | finds=error:host-memory-changed
// case: legal-no-pipes | args=legal no-pipes | absent=host-memory-changed
// case: no-pipes | args=finish no-pipes | plain=1 | finds=error:host-memory-changed
// case: legal-verify | args=legal | options=--verify | absent=host-memory-changed
// case: later-event | args=later-event | absent=host-memory-changed
// case: destructor | args=destructor | absent=host-memory-changed
// case: kernel-fills-source | args=kernel | absent=host-memory-changed

/* The source of a pending buffer write is refilled, and the program then learns in one way or
 * another that the write is over. The legal modes refill it afterwards, or have a command do it.
 * A second argument puts the program in a sandbox first. */
#include "../common.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { COUNT = 1 << 18, SIZE = COUNT * sizeof(cl_int) };

static cl_int *source;
static atomic_bool called_back;

static void fill(cl_int value) {
    for (int i = 0; i < COUNT; i++)
        source[i] = value;
}

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    called_back = true;
}

static void CL_CALLBACK on_destroyed(cl_mem mem, void *data) {
    (void)mem, (void)data;
    fill(2);
    called_back = true;
}

/* As some sandboxes do, this refuses the calls that copy a process's memory, and perhaps pipes. */
static void enter_sandbox(bool refuses_pipes) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pipe2, refuses_pipes, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, rules}) == 0,
            "cannot enter the sandbox");
}

static void increment_source(void) {
    cl_mem alias = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, SIZE, source);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, alias);
    launch(queue, kernel, NULL);
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(alias));
}

static void await_write(cl_event write, cl_mem buffer) {
    if (mode_is("wait")) {
        CHECK(clWaitForEvents(1, &write));
    } else if (mode_is("poll")) {
        poll_event(write);
    } else if (mode_is("callback")) {
        await_flag(&called_back);
    } else if (mode_is("read")) {
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, SIZE, source, 0, NULL, NULL));
    } else if (mode_is("later-event") || mode_is("kernel")) {
        cl_event marker;
        CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker));
        CHECK(clFlush(queue));
        poll_event(marker);
        CHECK(clReleaseEvent(marker));
    } else {
        CHECK(clFinish(queue));
    }
}

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "finish wait poll callback read unmapped one-int "
              "legal later-event destructor kernel");
    set_up();
    source = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(source != MAP_FAILED, "out of memory");
    fill(1);
    if (argc > 2)
        enter_sandbox(strcmp(argv[2], "no-pipes") == 0);
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, SIZE, NULL);

    if (mode_is("unmapped") || mode_is("destructor")) {
        CHECK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, SIZE, source, 0, NULL, NULL));
        CHECK(clFlush(queue));
        if (mode_is("unmapped")) /* The driver has copied it at once. */
            munmap(source, SIZE);
        else
            CHECK(clSetMemObjectDestructorCallback(buffer, on_destroyed, NULL));
        CHECK(clReleaseMemObject(buffer));
        if (mode_is("destructor"))
            await_flag(&called_back);
        tear_down();
        return 0;
    }

    cl_event gate = new_gate(), write;
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, SIZE, source, 1, &gate, &write));
    if (mode_is("kernel"))
        increment_source();
    else if (mode_is("one-int"))
        source[1000] = 2;
    else if (!mode_is("legal") && !mode_is("later-event"))
        fill(2);
    if (mode_is("callback")) /* Once the write is over, this call would run it at once. */
        CHECK(clSetEventCallback(write, CL_COMPLETE, on_complete, NULL));
    CHECK(clFlush(queue));
    open_gate(gate);
    await_write(write, buffer);
    fill(3);

    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, SIZE, source, 0, NULL, NULL));
    CHECK(clReleaseEvent(write));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
    for (int i = 0; i < COUNT; i++)
        REQUIRE(source[i] == 1, "element %d is %d", i, source[i]);
}
