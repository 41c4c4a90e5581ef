/* Enough of cl_intel_unified_shared_memory for a kernel to use, on top of SVM. With `usm-migrates`,
 * shared memory is unreadable from a clFinish until the host touches it, as with a discrete card. */
#include "../quirk.h"

#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

/* Only the latest shared allocation migrates. */
static char *shared;
static size_t shared_size;
static cl_icd_dispatch below;

static void protect(int rights) {
    if (shared)
        mprotect(shared, shared_size, rights);
}

static void on_fault(int number, siginfo_t *fault, void *state) {
    (void)state;
    if ((uintptr_t)fault->si_addr - (uintptr_t)shared < shared_size)
        protect(PROT_READ | PROT_WRITE);
    else
        signal(number, SIG_DFL);
}

static void *CL_API_CALL allocate_on_device(cl_context context, cl_device_id device,
                                            const cl_ulong *properties, size_t size,
                                            cl_uint alignment, cl_int *errcode_ret) {
    (void)device, (void)properties, (void)alignment;
    char *start = real.clSVMAlloc(context, CL_MEM_READ_WRITE, size + 2 * PAGE, 0);
    if (!start)
        return fail(CL_OUT_OF_RESOURCES, errcode_ret);
    if (errcode_ret)
        *errcode_ret = CL_SUCCESS;
    return start + (PAGE - (uintptr_t)start % PAGE);
}

static void *CL_API_CALL allocate_shared(cl_context context, cl_device_id device,
                                         const cl_ulong *properties, size_t size, cl_uint alignment,
                                         cl_int *errcode_ret) {
    void *start = allocate_on_device(context, device, properties, size, alignment, errcode_ret);
    if (has_bug(USM_MIGRATES)) {
        shared = start, shared_size = size;
        struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
        sigaction(SIGSEGV, &action, NULL);
    }
    return start;
}

static cl_int CL_API_CALL set_pointer(cl_kernel kernel, cl_uint index, const void *pointer) {
    return real.clSetKernelArgSVMPointer(kernel, index, pointer);
}

static cl_int CL_API_CALL copy(cl_command_queue queue, cl_bool blocks, void *to, const void *from,
                               size_t size, cl_uint wait_count, const cl_event *waits,
                               cl_event *event) {
    protect(PROT_READ | PROT_WRITE);
    return real.clEnqueueSVMMemcpy(queue, blocks, to, from, size, wait_count, waits, event);
}

static cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                 const size_t *offset, const size_t *global, const size_t *local,
                                 cl_uint wait_count, const cl_event *waits, cl_event *event) {
    protect(PROT_READ | PROT_WRITE);
    return below.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                        wait_count, waits, event);
}

static cl_int CL_API_CALL finish(cl_command_queue queue) {
    cl_int status = below.clFinish(queue);
    protect(PROT_NONE);
    return status;
}

void *usm_extension_function(const char *name) {
    if (!has_bug(USM) && !has_bug(USM_MIGRATES))
        return NULL;
    if (strcmp(name, "clSharedMemAllocINTEL") == 0)
        return allocate_shared;
    if (strcmp(name, "clDeviceMemAllocINTEL") == 0)
        return allocate_on_device;
    if (strcmp(name, "clSetKernelArgMemPointerINTEL") == 0)
        return set_pointer;
    return strcmp(name, "clEnqueueMemcpyINTEL") == 0 ? copy : NULL;
}

void patch_usm(cl_icd_dispatch *live) {
    below = *live;
    if (has_bug(USM_MIGRATES)) {
        live->clEnqueueNDRangeKernel = launch;
        live->clFinish = finish;
    }
}
