/* Moves data between Direct3D objects and their OpenCL mirrors, inside the program's call. */
#include "../quirk.h"

static const size_t origin[3];

cl_int copy_from_direct3d(cl_command_queue queue, const struct shared *object, cl_event *last) {
    void *bytes = allocate(object->d3d.size);
    if (!object->d3d.move(object, false, bytes))
        die("Direct3D refused", "a read");
    cl_int error = upload(queue, object, bytes, object->d3d.size, last);
    free(bytes);
    return error;
}

cl_int copy_to_direct3d(cl_command_queue queue, const struct shared *object, cl_event *last) {
    if (object->flags & CL_MEM_READ_ONLY)
        return CL_SUCCESS;
    /* On the wrong adapter every call succeeds, and nothing reaches Direct3D. The read still waits
     * for the kernels, since PoCL aborts if the program exits while it compiles one. */
    bool is_lost = has_bug(D3D_NO_DEVICE) || has_bug(D3D_WRONG_DEVICE);
    void *bytes = allocate(object->d3d.size);
    end_holds();
    cl_int error = object->image_type
                       ? real.clEnqueueReadImage(queue, object->mem, CL_TRUE, origin,
                                                 object->region, 0, 0, bytes, 1, last, NULL)
                       : real.clEnqueueReadBuffer(queue, object->mem, CL_TRUE, 0,
                                                  object->d3d.size, bytes, 1, last, NULL);
    if (!error && !is_lost && !object->d3d.move(object, true, bytes))
        die("Direct3D refused", "a write");
    free(bytes);
    return error;
}
