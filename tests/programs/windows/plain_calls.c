// case: kernel-and-callbacks | quirk=no-sharing

/* What the stand-in loader and the quirk driver's Windows half must get right for any test. */
#include "../common.h"

static atomic_bool completed, destroyed;

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *expected) {
    completed = event == expected && status == CL_COMPLETE;
}

static void CL_CALLBACK on_destruction(cl_mem mem, void *expected) {
    destroyed = mem == expected;
}

int main(void) {
    set_up();
    cl_mem buffer = new_buffer(1);
    cl_kernel kernel = build_increment();
    cl_event event;
    set_mem_arg(kernel, 0, buffer);
    launch(queue, kernel, &event);
    CHECK(clSetEventCallback(event, CL_COMPLETE, on_complete, event));
    CHECK(clSetMemObjectDestructorCallback(buffer, on_destruction, buffer));
    require_buffer(buffer, 2);
    await_flag(&completed);

    cl_context owner;
    CHECK(clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof owner, &owner, NULL));
    REQUIRE(owner == context, "the buffer names another context");
    EXPECT(CL_INVALID_MEM_OBJECT, clRetainMemObject(NULL));
    CHECK(clReleaseEvent(event));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    await_flag(&destroyed);
    tear_down();
}
