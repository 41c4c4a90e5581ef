// libs: -ld3d10
// case: copies | options=--fix interop-copy | plain=any | traced=0 | finds=error:interop-state
//   | says=sharing works | dumps=the buffer has 148 bytes, USAGE_DYNAMIC
//   | dumps=the texture is 37x11x5 R8G8B8A8_UNORM, USAGE_STAGING

#define D3D 10
#include "resource_sharing.h"
