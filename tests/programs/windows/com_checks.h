/* What the Direct3D programs share. */
#ifndef COM_CHECKS_H
#define COM_CHECKS_H

#include "../image.h"

#include "../../quirk/windows/com.h"

#include <unknwn.h>

#define D3D_CHECK(call)                                                    \
    do {                                                                   \
        HRESULT result_ = (call);                                          \
        REQUIRE(SUCCEEDED(result_), "%s gave %#lx", #call, (long)result_); \
    } while (0)

static inline ULONG references(void *object) {
    COM((IUnknown *)object, AddRef);
    return COM((IUnknown *)object, Release);
}

#define REQUIRE_REFERENCES(object, expected)                                               \
    REQUIRE(references(object) == (expected), "%s has %lu references, not %lu", #object, \
            references(object), (ULONG)(expected))

static inline HWND new_window(void) {
    HWND window = CreateWindowA("STATIC", "test", WS_POPUP, 0, 0, 64, 64, NULL, NULL, NULL, NULL);
    REQUIRE(window, "no window: is there an X server?");
    return window;
}

#endif
