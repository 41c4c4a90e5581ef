// libs: -lEGL -lGL
// case: legal | quirk= | absent=interop-state,interop-device-mismatch,uninitialised-read

/* GL fills a buffer, a kernel changes it behind a user event, and GL reads the result. */
#define GL_GLEXT_PROTOTYPES
#include "../gl.h"

int main(void) {
    open_gl();
    open_context(gl_properties);
    cl_int values[N];
    GLuint name;
    glGenBuffers(1, &name);
    glBindBuffer(GL_ARRAY_BUFFER, name);
    glBufferData(GL_ARRAY_BUFFER, BYTES, NULL, GL_DYNAMIC_COPY);
    cl_mem buffer = CREATE(clCreateFromGLBuffer, context, CL_MEM_READ_WRITE, name);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);

    for (int frame = 0; frame < 3; frame++) {
        set_all(values, frame * 10);
        glBufferSubData(GL_ARRAY_BUFFER, 0, BYTES, values);
        glFinish();
        cl_event gate = new_gate();
        CHECK(clEnqueueAcquireGLObjects(queue, 1, &buffer, 1, &gate, NULL));
        launch(queue, kernel, NULL);
        CHECK(clEnqueueReleaseGLObjects(queue, 1, &buffer, 0, NULL, NULL));
        open_gate(gate);
        CHECK(clFinish(queue));
        glGetBufferSubData(GL_ARRAY_BUFFER, 0, BYTES, values);
        require_all(values, frame * 10 + 1);
    }

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    glDeleteBuffers(1, &name);
    tear_down();
}
