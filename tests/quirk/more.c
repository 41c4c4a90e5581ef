/* Functions that no registry lists, and those of `more-extensions`. */
#include "quirk.h"

enum { EXTERNAL_MEMORY_HANDLE_OPAQUE_FD = 0x2060 };

static int CL_API_CALL add(int left, int right) {
    return left + right;
}

/* Takes more numbers than there are registers for, and shows each in a digit of its own. */
static double CL_API_CALL digits(int a, double b, int c, double d, int e, double f, int g, double h,
                                 int i, double j, int k, int l) {
    double all[] = {a, b, c, d, e, f, g, h, i, j, k, l}, number = 0;
    for (size_t at = 0; at < COUNT(all); at++)
        number = 10 * number + all[at];
    return number;
}

static cl_int CL_API_CALL clear(cl_command_queue queue, cl_mem buffer, size_t size) {
    return real.clEnqueueFillBuffer(queue, buffer, &(char){0}, 1, 0, size, 0, NULL, NULL);
}

/* The buffers may be of two contexts, so the bytes go through the host, at once. */
static cl_int CL_API_CALL copy_between(cl_command_queue queue, cl_mem source, cl_mem target,
                                       size_t from, size_t to, size_t size, cl_uint wait_count,
                                       const cl_event *waits, cl_event *event) {
    cl_context context;
    cl_device_id device;
    real.clGetMemObjectInfo(source, CL_MEM_CONTEXT, sizeof context, &context, NULL);
    real.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
    cl_command_queue theirs = real.clCreateCommandQueue(context, device, 0, NULL);
    void *bytes = allocate(size);
    cl_int error =
        real.clEnqueueReadBuffer(theirs, source, CL_TRUE, from, size, bytes, 0, NULL, NULL);
    if (!error)
        error = real.clEnqueueWriteBuffer(queue, target, CL_TRUE, to, size, bytes, wait_count,
                                          waits, event);
    free(bytes);
    real.clReleaseCommandQueue(theirs);
    return error;
}

static cl_int CL_API_CALL hand_over(cl_command_queue queue, cl_uint count, const cl_mem *mems,
                                    cl_uint wait_count, const cl_event *waits, cl_event *event) {
    if (!count != !mems)
        return CL_INVALID_VALUE;
    return real.clEnqueueMarkerWithWaitList(queue, wait_count, waits, event);
}

static cl_mem CL_API_CALL import(cl_context context, const cl_mem_properties *properties,
                                 cl_mem_flags flags, size_t size, void *host, cl_int *errcode_ret) {
    if (properties && properties[0] == EXTERNAL_MEMORY_HANDLE_OPAQUE_FD)
        properties += 2;
    return real.clCreateBufferWithProperties(context, properties, flags, size, host, errcode_ret);
}

/* A buffer's handle serves as its device address. */
static cl_int CL_API_CALL set_device_pointer(cl_kernel kernel, cl_uint index, cl_ulong address) {
    cl_mem buffer = (cl_mem)(uintptr_t)address;
    return real.clSetKernelArg(kernel, index, sizeof buffer, &buffer);
}

void patch_external_memory(cl_icd_dispatch *live) {
    if (has_bug(MORE_EXTENSIONS))
        live->clCreateBufferWithProperties = import;
}

void *more_extension_function(const char *name) {
    const struct {
        const char *name;
        void *function;
        bool is_offered;
    } all[] = {
        {"clAddQUIRK", add, true},
        {"clDigitsQUIRK", digits, true},
        {"clEnqueueClearQUIRK", clear, true},
        {"clEnqueueCopyBufferP2PAMD", copy_between, has_bug(MORE_EXTENSIONS)},
        {"clSetKernelArgDevicePointerEXT", set_device_pointer, has_bug(MORE_EXTENSIONS)},
        {"clEnqueueAcquireExternalMemObjectsKHR", hand_over, has_bug(MORE_EXTENSIONS)},
        {"clEnqueueReleaseExternalMemObjectsKHR", hand_over, has_bug(MORE_EXTENSIONS)},
    };
    for (size_t i = 0; i < COUNT(all); i++)
        if (all[i].is_offered && strcmp(name, all[i].name) == 0)
            return all[i].function;
    return NULL;
}
