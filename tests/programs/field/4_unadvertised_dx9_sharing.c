// case: crashes | quirk=dx9-unadvertised,dx9-adapter-crash | args=d3d9 | plain=crash
//   | finds=error:extension-not-advertised,error:crash-in-call,warning:dx9-adapter-type,note:interop-double-copy
//   | says=does not advertise cl_khr_dx9_media_sharing
//   | says=the driver crashed on a surface of a plain D3D9 device
//   | says=cause: likely the program; see extension-not-advertised at #
//   | says=a DX9 surface has no shared handle
// case: unadvertised | quirk=dx9-unadvertised | args=d3d9ex | finds=error:extension-not-advertised
// case: sound-driver | quirk= | args=d3d9 | finds=note:dx9-adapter-type,note:interop-double-copy
//   | absent=extension-not-advertised
// case: d3d9ex | quirk=dx9-adapter-crash | args=d3d9ex
//   | absent=dx9-adapter-type,interop-double-copy,crash-in-call
// case: no-pointer | args=d3d9 | absent=extension-not-advertised
// case: hide-unadvertised | quirk=dx9-unadvertised,dx9-adapter-crash | args=d3d9 | plain=crash
//   | options=--fix hide-unadvertised | traced=0 | says=no DX9 sharing
// case: advertised-stays | quirk= | args=d3d9 | options=--fix hide-unadvertised
//   | finds=note:dx9-adapter-type

/* The program takes a non-null pointer as proof of DX9 sharing, and wraps a float RGBA surface:
 * of a plain D3D9 device with no shared handle, or of a D3D9Ex device with one. */
#include "../dx9.h"

int main(int argc, char **argv) {
    read_mode(argc, argv, "d3d9 d3d9ex");
    if (!find_dx9()) {
        puts("no DX9 sharing: the program would copy through host memory");
        return 0;
    }
    open_dx9_context(mode_is("d3d9") ? CL_ADAPTER_D3D9_KHR : CL_ADAPTER_D3D9EX_KHR);
    struct surface surface = new_surface(SURFACE_A32B32G32R32F, 320, 180);
    struct surface_info info = {&surface,
                                .shared_handle = mode_is("d3d9") ? NULL : surface.pixels};
    cl_mem image = CREATE(create_from_surface, context, CL_MEM_READ_WRITE, adapter_type, &info, 0);
    draw_frame(image, &surface);

    CHECK(clReleaseMemObject(image));
    tear_down();
    free(surface.pixels);
}
