/* An entry event with the arguments and an exit event with the results, for each function that
 * the workloads call while they are timed. LTTng reads this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER opencl
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "./tracepoints.h"

#if !defined(TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define TRACEPOINTS_H

#include <lttng/tracepoint.h>
#include <stdint.h>

#define ARGS LTTNG_UST_TP_ARGS
#define POINTER(name) lttng_ust_field_integer_hex(uintptr_t, name, (uintptr_t)name)
#define NUMBER(type, name) lttng_ust_field_integer(type, name, name)
#define ARRAY(type, name, count) \
    lttng_ust_field_sequence(type, name##_items, (const type *)name, uint32_t, name ? count : 0)
#define EVENT(name, args, fields) \
    LTTNG_UST_TRACEPOINT_EVENT(opencl, name, ARGS args, LTTNG_UST_TP_FIELDS(fields))

#define STATUS_EXIT(function) EVENT(function##_exit, (int32_t, status), NUMBER(int32_t, status))
#define HANDLE_EXIT(function)                                        \
    EVENT(function##_exit, (int32_t, status, const void *, handle),  \
          NUMBER(int32_t, status) POINTER(handle))
#define ONE_HANDLE(function)                                         \
    EVENT(function##_entry, (const void *, handle), POINTER(handle)) \
    STATUS_EXIT(function)
#define TRANSFER(function)                                                                    \
    EVENT(function##_entry,                                                                   \
          (const void *, queue, const void *, buffer, uint32_t, blocking, size_t, offset,     \
           size_t, size, const void *, host, uint32_t, waits, const void *, list),            \
          POINTER(queue) POINTER(buffer) NUMBER(uint32_t, blocking) NUMBER(size_t, offset)    \
          NUMBER(size_t, size) POINTER(host) ARRAY(uintptr_t, list, waits))                   \
    HANDLE_EXIT(function)

EVENT(clSetKernelArg_entry,
      (const void *, kernel, uint32_t, index, size_t, size, const void *, value),
      POINTER(kernel) NUMBER(uint32_t, index) NUMBER(size_t, size) ARRAY(uint8_t, value, size))
STATUS_EXIT(clSetKernelArg)

EVENT(clEnqueueNDRangeKernel_entry,
      (const void *, queue, const void *, kernel, uint32_t, dims, const void *, offset,
       const void *, global, const void *, local, uint32_t, waits, const void *, list),
      POINTER(queue) POINTER(kernel) ARRAY(size_t, offset, dims) ARRAY(size_t, global, dims)
      ARRAY(size_t, local, dims) ARRAY(uintptr_t, list, waits))
HANDLE_EXIT(clEnqueueNDRangeKernel)

EVENT(clCreateBuffer_entry,
      (const void *, context, uint64_t, flags, size_t, size, const void *, host),
      POINTER(context) NUMBER(uint64_t, flags) NUMBER(size_t, size) POINTER(host))
HANDLE_EXIT(clCreateBuffer)

EVENT(clWaitForEvents_entry, (uint32_t, waits, const void *, list), ARRAY(uintptr_t, list, waits))
STATUS_EXIT(clWaitForEvents)

EVENT(clGetEventInfo_entry, (const void *, handle, uint32_t, name, size_t, size),
      POINTER(handle) NUMBER(uint32_t, name) NUMBER(size_t, size))
EVENT(clGetEventInfo_exit, (int32_t, status, size_t, size, const void *, value),
      NUMBER(int32_t, status) ARRAY(uint8_t, value, size))

TRANSFER(clEnqueueReadBuffer)
TRANSFER(clEnqueueWriteBuffer)
ONE_HANDLE(clFinish)
ONE_HANDLE(clFlush)
ONE_HANDLE(clReleaseEvent)
ONE_HANDLE(clReleaseMemObject)

#endif

#include <lttng/tracepoint-event.h>
