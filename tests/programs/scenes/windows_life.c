/* On Windows, makes numbered calls and then ends as its argument says. Each call is a clSetKernelArg
 * whose value counts up, so a test can tell that none is lost. */
#include "../common.h"

#include <windows.h>

static cl_program program;

static cl_kernel new_kernel(void) {
    return CREATE(clCreateKernel, program, "take");
}

static void count(cl_kernel kernel, cl_int calls) {
    for (cl_int value = 0; value < calls; value++)
        CHECK(clSetKernelArg(kernel, 0, sizeof value, &value));
}

static DWORD WINAPI count_on_own_kernel(void *calls) {
    count(new_kernel(), (cl_int)(intptr_t)calls);
    return 0;
}

static HANDLE start_counting(cl_int calls) {
    return CreateThread(NULL, 0, count_on_own_kernel, (void *)(intptr_t)calls, 0, NULL);
}

static atomic_bool called_back;

/* Optimised, so that its last call is a jump. */
__attribute__((optimize("O2"))) static void CL_CALLBACK on_complete(cl_event event, cl_int status,
                                                                    void *data) {
    called_back = status == CL_COMPLETE && data == &called_back;
    clRetainEvent(event);
}

static void round_trip(void) {
    cl_mem buffer = new_buffer(41);
    cl_kernel kernel = build_increment();
    set_mem_arg(kernel, 0, buffer);
    cl_event event;
    launch(queue, kernel, &event);
    require_buffer(buffer, 42);
    CHECK(clSetEventCallback(event, CL_COMPLETE, on_complete, &called_back));
    while (!called_back)
        Sleep(1);
}

static atomic_bool parked;

/* Holds one thread at the moment when a tracer adds to its file, for the exit to kill it there. */
static HANDLE WINAPI park_once(HANDLE file, void *access, DWORD how, DWORD high, DWORD low,
                               const WCHAR *name) {
    if (!atomic_exchange(&parked, true))
        Sleep(INFINITE);
    return CreateFileMappingW(file, access, how, high, low, name);
}

static void replace_import(HMODULE module, void *function, void *with) {
    char *base = (char *)module;
    IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    IMAGE_DATA_DIRECTORY table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IAT];
    void **slots = (void *)(base + table.VirtualAddress);
    VirtualProtect(slots, table.Size, PAGE_READWRITE, &(DWORD){0});
    for (size_t i = 0; i < table.Size / sizeof *slots; i++)
        if (slots[i] == function)
            slots[i] = with;
}

static atomic_int threads_started;

/* A Rust thread calls this as it starts. The pause lets an exit that does not wait come first. */
static BOOL WINAPI start_slowly(ULONG *bytes) {
    Sleep(50);
    threads_started++;
    return SetThreadStackGuarantee(bytes);
}

static void print_threads_started(void) {
    printf("threads started by the exit: %d\n", threads_started);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "return terminate crash stall threads plugin busy-exit many first-wait");
    /* Before the first call, so that it runs after a tracer's handlers. */
    if (mode_is("first-wait"))
        atexit(print_threads_started);
    set_up();
    const char *source = "kernel void take(int value) {}";
    program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    cl_kernel kernel = new_kernel();
    count(kernel, mode_is("many") ? 3000000 : 1000);

    if (mode_is("terminate"))
        TerminateProcess(GetCurrentProcess(), 77);
    if (mode_is("crash"))
        clGetPlatformInfo((cl_platform_id)&(void *){&(void *[200]){[1] = (void *)8}}, 0, 0, 0, 0);
    if (mode_is("stall"))
        clWaitForEvents(1, &(cl_event){new_gate()});
    if (mode_is("first-wait")) {
        FARPROC real = GetProcAddress(GetModuleHandleA("kernel32.dll"), "SetThreadStackGuarantee");
        replace_import(GetModuleHandleA("OpenCL.dll"), (void *)real, (void *)start_slowly);
    }
    if (mode_is("threads"))
        for (int i = 0; i < 300; i++)
            WaitForSingleObject(start_counting(10), INFINITE);
    if (mode_is("plugin") || mode_is("busy-exit"))
        REQUIRE(LoadLibraryA(argv[2]), "no plugin");
    if (mode_is("busy-exit")) {
        replace_import(GetModuleHandleA("OpenCL.dll"), (void *)CreateFileMappingW, (void *)park_once);
        start_counting(INT32_MAX);
        while (!parked)
            Sleep(1);
        ExitProcess(0);
    }
    if (mode_is("return") && argc > 2)
        round_trip();
    tear_down();
    return 0;
}
