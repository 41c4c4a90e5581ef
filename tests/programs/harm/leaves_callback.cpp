/* Leaves each kind of inline callback by `throw` or by `jump`, on the inline driver, and goes on. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

static bool jumps;
static std::jmp_buf escape;

[[noreturn]] static void leave() {
    if (jumps)
        std::longjmp(escape, 1);
    throw std::runtime_error("from a callback");
}

template <typename Call> static void require_left(const char *name, Call call) {
    try {
        if (setjmp(escape))
            return;
        call();
    } catch (const std::runtime_error &) {
        return;
    }
    std::fprintf(stderr, "%s returned\n", name);
    std::exit(1);
}

static cl_context context;
static cl_program program;
static cl_event event;
static cl_mem buffer;

static void leave_event_callback() {
    clSetEventCallback(event, CL_COMPLETE, [](cl_event, cl_int, void *) { leave(); }, nullptr);
}

int main(int argc, char **argv) {
    jumps = argc > 1 && std::strcmp(argv[1], "jump") == 0;
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    const char *source = "kernel void take(int value) {}";
    program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    buffer = clCreateBuffer(context, 0, 64, nullptr, nullptr);
    event = clCreateUserEvent(context, nullptr);
    clSetUserEventStatus(event, CL_COMPLETE);

    require_left("clSetEventCallback", leave_event_callback);
    require_left("clBuildProgram", [] {
        clBuildProgram(program, 0, nullptr, nullptr, [](cl_program, void *) { leave(); }, nullptr);
    });
    clSetMemObjectDestructorCallback(buffer, [](cl_mem, void *) { leave(); }, nullptr);
    require_left("clReleaseMemObject", [] { clReleaseMemObject(buffer); });
    require_left("a callback around another", [] {
        auto outer = [](cl_event, cl_int, void *) { leave_event_callback(); };
        clSetEventCallback(event, CL_COMPLETE, outer, nullptr);
    });

    if (!jumps) {
        auto catches = [](cl_mem, void *) { require_left("an inner call", leave_event_callback); };
        buffer = clCreateBuffer(context, 0, 64, nullptr, nullptr);
        clSetMemObjectDestructorCallback(buffer, catches, nullptr);
        clReleaseMemObject(buffer);
    }

    /* A call that blocks is a hazard if cltap believes that a callback is still running. */
    clWaitForEvents(1, &event);
    clReleaseEvent(event);
    clReleaseProgram(program);
    clReleaseContext(context);
    std::puts("done");
}
