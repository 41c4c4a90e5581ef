// case: one-past | args=one-past | options=--verify | plain=any | finds=error:buffer-overrun
//   | says=kernel#1<increment> wrote past the end of mem#1, changing bytes 1,020 to 1,020
//   | says=clCreateBuffer made mem#1, of 1,020 bytes | says=--fix pad-buffers
// case: gated | args=gated | options=--verify | plain=any | finds=error:buffer-overrun
// case: out-of-order | args=out-of-order | options=--verify | plain=any
//   | finds=error:buffer-overrun
// case: no-host-access | args=no-host-access | options=--verify | plain=any
//   | finds=error:buffer-overrun
// case: sub-buffer | args=sub-buffer | options=--verify | plain=any | finds=error:buffer-overrun
//   | says=past the end of mem#1
// case: legal | args=legal | options=--verify | absent=buffer-overrun

/* A kernel has one more work-item than its buffer has elements. The program waits only for the
 * kernel's own event, and exits at once. */
#include "../common.h"

/* Whatever a tool adds to a buffer must not show. */
static void require_unchanged(cl_mem buffer, cl_event launch, size_t size) {
    size_t given_size;
    cl_mem_flags flags;
    cl_int status, value;
    CHECK(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof given_size, &given_size, NULL));
    CHECK(clGetMemObjectInfo(buffer, CL_MEM_FLAGS, sizeof flags, &flags, NULL));
    REQUIRE(given_size == size && flags == CL_MEM_READ_WRITE, "the size or the flags differ");
    cl_command_type type;
    CHECK(clGetEventInfo(launch, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    REQUIRE(type == CL_COMMAND_NDRANGE_KERNEL, "the event is another command's");
    EXPECT(CL_INVALID_VALUE,
           clEnqueueReadBuffer(queue, buffer, CL_TRUE, size, 4, &value, 0, NULL, NULL));
    cl_buffer_region too_long = {0, size + 4};
    clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &too_long, &status);
    EXPECT(CL_INVALID_VALUE, status);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "one-past gated out-of-order no-host-access sub-buffer legal");
    set_up();
    if (mode_is("out-of-order"))
        queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    size_t size = mode_is("legal") ? BYTES : BYTES - sizeof(cl_int);
    cl_mem_flags flags = mode_is("no-host-access") ? CL_MEM_HOST_NO_ACCESS : CL_MEM_READ_WRITE;
    cl_mem buffer = CREATE(clCreateBuffer, context, flags, size, NULL);
    if (mode_is("sub-buffer"))
        buffer = CREATE(clCreateSubBuffer, buffer, 0, CL_BUFFER_CREATE_TYPE_REGION,
                        &(cl_buffer_region){0, size});
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);

    cl_event gate = new_gate(), done;
    bool is_gated = mode_is("gated") || mode_is("out-of-order");
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, NULL, is_gated,
                                 is_gated ? &gate : NULL, &done));
    open_gate(gate);
    CHECK(clWaitForEvents(1, &done));
    if (mode_is("legal"))
        require_unchanged(buffer, done, size);
}
