/* Loads the DLL that its argument names. If that is a loader, prints how many platforms it has. */
#include <stdio.h>
#include <windows.h>

typedef int(WINAPI *list_fn)(unsigned, void **, unsigned *);
typedef int(WINAPI *devices_fn)(void *, ULONGLONG, unsigned, void **, unsigned *);

int main(int argc, char **argv) {
    HMODULE library = argc > 1 ? LoadLibraryA(argv[1]) : NULL;
    list_fn list = (list_fn)(void *)GetProcAddress(library, "clGetPlatformIDs");
    devices_fn devices = (devices_fn)(void *)GetProcAddress(library, "clGetDeviceIDs");
    void *platform;
    unsigned platforms, count;
    if (list && list(1, &platform, &platforms) == 0 && devices(platform, 0xFFFFFFFF, 0, 0, &count) == 0)
        printf("platforms: %u\n", platforms);
    return library && FreeLibrary(library) ? 0 : 1;
}
