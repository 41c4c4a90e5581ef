// case: one-kernel | args=one-kernel | finds=error:kernel-arg-race
//   | says=threads 1 and 2 use kernel#1<fill> at the same time
// case: legal | args=legal | absent=kernel-arg-race

/* One thread sets an argument while another is inside clSetKernelArg. The first is held there by
 * a fault on its value, whose page becomes readable once the second is done. */
#include "../common.h"

#include <signal.h>
#include <sys/mman.h>

static void *page;
static atomic_bool held, done;

static void hold(int signal) {
    (void)signal;
    held = true;
    await_flag(&done);
    mprotect(page, 1, PROT_READ);
}

static void *set_meanwhile(void *kernel) {
    await_flag(&held);
    set_mem_arg(kernel, 0, NULL);
    done = true;
    return NULL;
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "one-kernel legal");
    set_up();
    const char *source = "kernel void fill(global int *data, int value) { *data = value; }";
    cl_kernel kernel = build_kernel("fill", source), other = build_kernel("fill", source);
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED, "cannot map a page");
    signal(SIGSEGV, hold);

    pthread_t thread = start_thread(set_meanwhile, mode_is("legal") ? other : kernel);
    CHECK(clSetKernelArg(kernel, 1, sizeof(cl_int), page));
    pthread_join(thread, NULL);

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseKernel(other));
    tear_down();
}
