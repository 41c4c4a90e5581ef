// case: buffer | quirk=dirty-memory | args=buffer | options=--fix zero-init | plain=1 | traced=0
// case: image | quirk=dirty-memory | args=image | options=--fix zero-init | plain=1 | traced=0
// case: svm | quirk=dirty-memory | args=svm | options=--fix zero-init | plain=1 | traced=0
// case: hidden | args=hidden | options=--fix zero-init

/* Takes new memory to be zero. */
#include "../image.h"

static void require_flags(cl_mem mem, cl_mem_flags expected) {
    cl_mem_flags flags;
    CHECK(clGetMemObjectInfo(mem, CL_MEM_FLAGS, sizeof flags, &flags, NULL));
    REQUIRE(flags == expected, "the flags are %#lx", (unsigned long)flags);
    CHECK(clReleaseMemObject(mem));
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "buffer image svm hidden");
    set_up();
    cl_int values[N] = {0};
    cl_mem buffer = CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, BYTES, NULL);
    cl_mem image = new_image(CL_MEM_READ_ONLY, rgba8, N / 4, 4, NULL);
    if (mode_is("buffer")) {
        require_buffer(buffer, 0);
    } else if (mode_is("image")) {
        CHECK(clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, (size_t[]){N / 4, 4, 1}, 0, 0,
                                 values, 0, NULL, NULL));
    } else if (mode_is("svm")) {
        void *svm = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
        CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, values, svm, BYTES, 0, NULL, NULL));
        clSVMFree(context, svm);
    } else {
        cl_buffer_region half = {0, BYTES / 2};
        require_flags(CREATE(clCreateSubBuffer, buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &half),
                      CL_MEM_READ_WRITE);
        require_flags(buffer, CL_MEM_READ_WRITE);
        require_flags(image, CL_MEM_READ_ONLY);
        /* These may get the same addresses. */
        for (int i = 0; i < 8; i++)
            require_flags(CREATE(clCreateBuffer, context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                 BYTES, values),
                          CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR);
    }
    require_all(values, 0);
    tear_down();
}
