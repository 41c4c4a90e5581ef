/* What depends on the operating system, for Linux. */
#include "../quirk.h"

#include <dlfcn.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static void make_writable(void *start, size_t size) {
    size_t offset = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    if (mprotect((char *)start - offset, size + offset, PROT_READ | PROT_WRITE) != 0)
        die("a system call failed", "mprotect");
}

cl_platform_id open_real_driver(const char *library) {
    if (!library)
        library = "libpocl.so.2";
    void *handle = dlopen(library, RTLD_NOW | RTLD_NODELETE);
    void *(*look_up)(const char *) = handle ? dlsym(handle, "clGetExtensionFunctionAddress") : NULL;
    if (!look_up)
        die("cannot load a library", dlerror());
    clIcdGetPlatformIDsKHR_fn list_platforms = look_up("clIcdGetPlatformIDsKHR");
    cl_platform_id platform = NULL;
    if (!list_platforms || list_platforms(1, &platform, NULL) != CL_SUCCESS || !platform)
        die("the real driver has no platform", library);
    make_writable(*(cl_icd_dispatch **)platform, sizeof(cl_icd_dispatch));
    return platform;
}

/* Uses whichever GL the program has loaded, so that the driver links none. */
void *gl_function(const char *name) {
    void *(*look_up)(const char *) = dlsym(RTLD_DEFAULT, "eglGetProcAddress");
    if (!look_up)
        look_up = dlsym(RTLD_DEFAULT, "glXGetProcAddressARB");
    void *function = look_up ? look_up(name) : NULL;
    if (!function)
        die("the program's GL lacks a function", name);
    return function;
}

void stay_loaded(void) {
    Dl_info self;
    if (!dladdr(&real, &self) || !dlopen(self.dli_fname, RTLD_NOW | RTLD_NODELETE))
        die("cannot keep a library loaded", "the quirk driver");
}

void *allocate_before_guard_page(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), room = (size + page - 1) / page * page;
    char *start =
        mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + room, page, PROT_NONE) != 0)
        die("cannot map memory", "a guard page");
    return start + room - size;
}
