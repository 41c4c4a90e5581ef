// case: buffer | quirk=early-free | args=buffer | options=--fix defer-release | plain=crash
//   | traced=0
// case: svm | args=svm | options=--fix defer-release | plain=crash | traced=0

/* Lets go of memory that a pending command uses. It must be freed in the end all the same. */
#include "../common.h"

#include <malloc.h>

enum { LARGE = 64 << 20 };

static atomic_bool destroyed;

static void CL_CALLBACK on_destroyed(cl_mem buffer, void *unused) {
    (void)buffer, (void)unused;
    destroyed = true;
}

static void release_buffer(cl_event gate) {
    static cl_int values[N];
    cl_mem buffer = new_buffer(1);
    CHECK(clSetMemObjectDestructorCallback(buffer, on_destroyed, NULL));
    write_behind(gate, buffer, values, NULL);
    CHECK(clReleaseMemObject(buffer));
    open_gate(gate);
    await_flag(&destroyed);
}

/* So large an allocation is unmapped when it is freed. PoCL keeps what a command names, so the
 * kernel reaches it through another. */
static void free_svm(cl_event gate) {
    cl_int *far = clSVMAlloc(context, CL_MEM_READ_WRITE, LARGE, 0);
    cl_kernel kernel = build_kernel("reach", "kernel void reach(ulong at) { *(global int *)at = 1; }");
    CHECK(clSetKernelArg(kernel, 0, sizeof(cl_ulong), &(cl_ulong){(cl_ulong)far}));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 1, &gate, NULL));
    clSVMFree(context, far);
    open_gate(gate);
    while (mallinfo2().hblkhd >= LARGE)
        sleep_ms(1);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "buffer svm");
    set_up();
    (mode_is("buffer") ? release_buffer : free_svm)(new_gate());
    tear_down();
}
