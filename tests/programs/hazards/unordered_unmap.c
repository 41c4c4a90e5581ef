// case: buffer | args=buffer | finds=error:unordered-access
//   | says=clEnqueueUnmapMemObject of mem#1 on queue#2 writes bytes 0 to 511 of mem#1
// case: svm | args=svm | finds=error:unordered-access | says=clEnqueueSVMUnmap of svm#1
// case: no-flags | args=no-flags | finds=error:unordered-access
// case: legal | args=legal | absent=unordered-access
// case: other-half | args=other-half | absent=unordered-access
// case: for-reading | args=for-reading | absent=unordered-access

/* What the host wrote into a map reaches the buffer with the unmap. Another queue reads the buffer
 * with no order after that. */
#include "../common.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "buffer svm no-flags legal other-half for-reading");
    set_up();
    cl_command_queue other = new_queue(0);
    cl_int result[N / 2];
    cl_event unmap;
    if (mode_is("svm")) {
        void *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
        CHECK(clEnqueueSVMMap(other, CL_TRUE, CL_MAP_WRITE, memory, BYTES, 0, NULL, NULL));
        memset(memory, 0, BYTES);
        CHECK(clEnqueueSVMUnmap(other, memory, 0, NULL, &unmap));
        CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, result, memory, sizeof result, 0, NULL, NULL));
        CHECK(clFinish(other));
        clSVMFree(context, memory);
    } else {
        cl_mem buffer = new_buffer(0);
        cl_map_flags flags = mode_is("for-reading") ? CL_MAP_READ : CL_MAP_WRITE;
        if (mode_is("no-flags"))
            flags = 0;
        void *half =
            CREATE(clEnqueueMapBuffer, other, buffer, CL_TRUE, flags, 0, BYTES / 2, 0, NULL, NULL);
        CHECK(clEnqueueUnmapMemObject(other, buffer, half, 0, NULL, &unmap));
        CHECK(clFlush(other));
        bool waits = mode_is("legal");
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, mode_is("other-half") ? BYTES / 2 : 0,
                                  sizeof result, result, waits, waits ? &unmap : NULL, NULL));
        CHECK(clFinish(other));
        CHECK(clReleaseMemObject(buffer));
    }
    CHECK(clReleaseEvent(unmap));
    CHECK(clReleaseCommandQueue(other));
    tear_down();
}
