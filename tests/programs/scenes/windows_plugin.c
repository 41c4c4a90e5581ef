/* A DLL that calls OpenCL under the loader lock: when it is loaded, and when the process exits. */
#include "../common.h"

#include <windows.h>

BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved) {
    (void)self, (void)reserved;
    if (reason == DLL_PROCESS_ATTACH)
        set_up();
    /* Enough calls to need more of the trace's file. */
    for (int i = 0; reason == DLL_PROCESS_DETACH && i < 50000; i++)
        clRetainDevice(device);
    return TRUE;
}
