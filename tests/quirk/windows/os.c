/* What depends on the operating system, for Windows. */
#include "../quirk.h"

void *gl_function(const char *name) {
    HMODULE gl = GetModuleHandleA("opengl32.dll");
    void *(WINAPI * look_up)(const char *) = (void *)GetProcAddress(gl, "wglGetProcAddress");
    /* OpenGL 1.1 is exported, and all that came later is looked up. */
    void *function = (void *)GetProcAddress(gl, name);
    if (!function && look_up)
        function = look_up(name);
    if (!function)
        die("the program's GL lacks a function", name);
    return function;
}

void stay_loaded(void) {
    HMODULE self;
    if (!GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                            (const char *)&real, &self))
        die("cannot keep a library loaded", "the quirk driver");
}

void *allocate_before_guard_page(size_t size) {
    size_t page = 4096, room = (size + page - 1) / page * page;
    char *start = VirtualAlloc(NULL, room + page, MEM_RESERVE, PAGE_NOACCESS);
    if (!start || (room && !VirtualAlloc(start, room, MEM_COMMIT, PAGE_READWRITE)))
        die("cannot map memory", "a guard page");
    return start + room - size;
}
