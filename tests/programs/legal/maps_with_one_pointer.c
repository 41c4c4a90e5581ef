// case: legal | absent=use-while-mapped

/* Maps one range twice, gets one pointer, and unmaps it twice. */
#include "../common.h"

int main(void) {
    set_up();
    static _Alignas(4096) cl_int values[N];
    set_all(values, 4);
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, BYTES, values);
    for (int i = 0; i < 2; i++) {
        void *mapped = CREATE(clEnqueueMapBuffer, queue, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, 0,
                              NULL, NULL);
        REQUIRE(mapped == values, "the map is not at the host pointer");
    }
    for (int i = 0; i < 2; i++) {
        require_all(values, 4);
        CHECK(clEnqueueUnmapMemObject(queue, buffer, values, 0, NULL, NULL));
        CHECK(clFinish(queue));
    }

    static const cl_int zeros[N];
    write_behind(NULL, buffer, zeros, NULL);
    require_buffer(buffer, 0);
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
