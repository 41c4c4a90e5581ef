// libs: -ld3d9
// case: slow | quirk=slow-interop | plain=1 | finds=note:slow-interop
//   | says=for each of 40 acquires | says=frames a second on a plain image

/* The same kernel runs on a plain image and then on a shared surface. */
#include "surfaces.h"

#include "../field/frame_rates.h"

int main(void) {
    set_up_d3d9ex();
    IDirect3DSurface9 *surface = new_plain_surface(WIDTH, HEIGHT, D3DFMT_A8R8G8B8, D3DPOOL_DEFAULT);
    compare_frame_rates(wrap_plane(surface, 0, CL_MEM_READ_WRITE));
    static unsigned char white[HEIGHT][WIDTH][4];
    require_plane(surface, 0, memset(white, 255, sizeof white));
}
