/* The LTTng-UST baseline: a preload library with a tracepoint before and after each call, which
 * is THAPI's method. The session adds the thread id to each event. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tracepoints.h"

#define TRACE(...) lttng_ust_tracepoint(opencl, __VA_ARGS__)

/* Declares `real_<function>` and finds it at load time, to keep the look-up off the timed path. */
#define REAL(function)                                                \
    static __typeof__(function) *real_##function;                     \
    __attribute__((constructor)) static void find_##function(void) {  \
        real_##function = dlsym(RTLD_NEXT, #function);                \
    }

REAL(clSetKernelArg)
cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    TRACE(clSetKernelArg_entry, kernel, index, size, value);
    cl_int status = real_clSetKernelArg(kernel, index, size, value);
    TRACE(clSetKernelArg_exit, status);
    return status;
}

REAL(clEnqueueNDRangeKernel)
cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dims,
                              const size_t *offset, const size_t *global, const size_t *local,
                              cl_uint waits, const cl_event *list, cl_event *event) {
    TRACE(clEnqueueNDRangeKernel_entry, queue, kernel, dims, offset, global, local, waits, list);
    cl_int status =
        real_clEnqueueNDRangeKernel(queue, kernel, dims, offset, global, local, waits, list, event);
    TRACE(clEnqueueNDRangeKernel_exit, status, event ? *event : NULL);
    return status;
}

REAL(clCreateBuffer)
cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *status) {
    TRACE(clCreateBuffer_entry, context, flags, size, host);
    cl_mem buffer = real_clCreateBuffer(context, flags, size, host, status);
    TRACE(clCreateBuffer_exit, status ? *status : CL_SUCCESS, buffer);
    return buffer;
}

REAL(clWaitForEvents)
cl_int clWaitForEvents(cl_uint waits, const cl_event *list) {
    TRACE(clWaitForEvents_entry, waits, list);
    cl_int status = real_clWaitForEvents(waits, list);
    TRACE(clWaitForEvents_exit, status);
    return status;
}

REAL(clGetEventInfo)
cl_int clGetEventInfo(cl_event event, cl_event_info name, size_t size, void *value,
                      size_t *written) {
    TRACE(clGetEventInfo_entry, event, name, size);
    cl_int status = real_clGetEventInfo(event, name, size, value, written);
    TRACE(clGetEventInfo_exit, status, size, value);
    return status;
}

#define WRAP_TRANSFER(function, host_type)                                                        \
    REAL(function)                                                                                \
    cl_int function(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,       \
                    size_t size, host_type host, cl_uint waits, const cl_event *list,             \
                    cl_event *event) {                                                            \
        TRACE(function##_entry, queue, buffer, blocking, offset, size, host, waits, list);        \
        cl_int status =                                                                           \
            real_##function(queue, buffer, blocking, offset, size, host, waits, list, event);     \
        TRACE(function##_exit, status, event ? *event : NULL);                                    \
        return status;                                                                            \
    }

#define WRAP_ONE_HANDLE(function, handle_type)   \
    REAL(function)                               \
    cl_int function(handle_type handle) {        \
        TRACE(function##_entry, handle);         \
        cl_int status = real_##function(handle); \
        TRACE(function##_exit, status);          \
        return status;                           \
    }

WRAP_TRANSFER(clEnqueueReadBuffer, void *)
WRAP_TRANSFER(clEnqueueWriteBuffer, const void *)
WRAP_ONE_HANDLE(clFinish, cl_command_queue)
WRAP_ONE_HANDLE(clFlush, cl_command_queue)
WRAP_ONE_HANDLE(clReleaseEvent, cl_event)
WRAP_ONE_HANDLE(clReleaseMemObject, cl_mem)
