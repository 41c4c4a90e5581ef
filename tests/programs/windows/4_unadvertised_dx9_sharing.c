// libs: -ld3d9
// case: crashes | quirk=dx9-unadvertised,dx9-adapter-crash | args=d3d9 | plain=crash
//   | finds=error:extension-not-advertised,error:crash-in-call,warning:dx9-adapter-type,note:interop-double-copy
//   | says=does not advertise cl_khr_dx9_media_sharing
//   | says=the driver crashed on a surface of a plain D3D9 device
//   | says=the surface is 320x180 A32B32G32R32F, D3DPOOL_DEFAULT, on a plain D3D9 device
// case: d3d9ex | quirk=dx9-adapter-crash | args=d3d9ex | plain=any | traced=0
//   | absent=dx9-adapter-type
// case: mislabelled | quirk= | args=mislabelled | plain=any | traced=0
//   | finds=note:dx9-adapter-type | says=a plain D3D9 device, passed as D3D9Ex
// case: hide-unadvertised | quirk=dx9-unadvertised,dx9-adapter-crash | args=d3d9 | plain=any
//   | options=--fix hide-unadvertised | traced=0 | says=no DX9 sharing
// case: fixed | quirk=dx9-unadvertised,dx9-adapter-crash | args=d3d9 | plain=any
//   | options=--fix interop-copy | traced=0 | says=the surface has the picture
// case: fixed-no-sharing | args=d3d9 | plain=1
//   | options=--fix interop-copy | traced=0 | says=the surface has the picture

/* The program takes a non-null pointer as proof of DX9 sharing, and wraps a float RGBA texture's
 * surface: of a plain D3D9 device, of a D3D9Ex device, or of a plain one that it calls D3D9Ex. */
#include "surfaces.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "d3d9 d3d9ex mislabelled");
    if (!find_dx9()) {
        puts("no DX9 sharing: the program would copy through host memory");
        return 0;
    }
    d3d = new_d3d9(mode_is("d3d9ex"));
    open_context_on(mode_is("d3d9") ? CL_ADAPTER_D3D9_KHR : CL_ADAPTER_D3D9EX_KHR, d3d);
    IDirect3DSurface9 *surface =
        new_texture_surface(320, 180, D3DFMT_A32B32G32R32F, D3DUSAGE_RENDERTARGET, 0);
    cl_mem image = wrap_plane(surface, 0, CL_MEM_READ_WRITE);
    draw_frame(image, surface);
    puts("the surface has the picture");
    CHECK(clReleaseMemObject(image));
    tear_down();
}
