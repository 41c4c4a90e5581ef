// libs: -ld3d9 -ld3d11 -ldxguid
// case: counts | quirk= | args=counts
//   | env=WINE_D3D_CONFIG=csmt=0,VideoPciVendorID=0x8086,VideoPciDeviceID=0x0162
//   | dumps=DX9 runs on Intel(R) HD Graphics 4000 (vendor 0x8086, device 0x0162, LUID 0x
//   | dumps=), on a plain D3D9 device | dumps=D3D11 runs on Intel(R) HD Graphics 4000
//   | dumps=the surface is 40x16 YV12, D3DPOOL_DEFAULT | dumps=the surface is 40x8 R32_UINT
// case: bad-pointers | quirk=refuse-resources | args=bad-pointers
//   | dumps=the surface is 8x8 D3DFORMAT 23, D3DPOOL_SYSTEMMEM, on a D3D9Ex device; the extension

/* cltap asks Direct3D about what the program passes to OpenCL. That must leave every reference
 * count as it was, and spare the pointers that this driver never looks at. */
#define D3D 11
#include "surfaces.h"

#define d3d d3d11
#include "textures.h"
#undef d3d

/* More than the calls that cltap describes beforehand. */
enum { ROUNDS = 40 };

static void check_counts(void) {
    IDirect3D9 *direct3d;
    D3D_CHECK(COM(d3d, GetDirect3D, &direct3d));
    IDXGIDevice *dxgi;
    IDXGIAdapter *adapter;
    D3D_CHECK(COM(d3d11, QueryInterface, &IID_IDXGIDevice, (void **)&dxgi));
    D3D_CHECK(COM(dxgi, GetAdapter, &adapter));
    Commands *commands = commands_of(d3d11);
    void *const watched[] = {d3d, direct3d, d3d11, adapter, commands};
    ULONG before[ARRAYSIZE(watched)];
    for (size_t i = 0; i < ARRAYSIZE(watched); i++)
        before[i] = references(watched[i]);

    open_context_on(CL_ADAPTER_D3D9_KHR, d3d);
    for (int round = 1; round <= ROUNDS / 2; round++) {
        IDirect3DSurface9 *surface = new_plain_surface(2 * round, 16, YV12, D3DPOOL_DEFAULT);
        cl_mem image = wrap_plane(surface, 2, CL_MEM_READ_ONLY);
        REQUIRE_REFERENCES(surface, 2);
        CHECK(clReleaseMemObject(image));
        REQUIRE(COM(surface, Release) == 0, "the surface is still held");
    }
    tear_down();
    open_d3d_context();
    Texture2D *texture = new_texture(d3d11, texture_desc(40, 8, DXGI_FORMAT_R32_UINT));
    CHECK(clReleaseMemObject(CREATE(from_2d, context, CL_MEM_READ_ONLY, texture, 0)));
    REQUIRE(COM(texture, Release) == 0, "the texture is still held");
    tear_down();
    for (size_t i = 0; i < ARRAYSIZE(watched); i++)
        REQUIRE_REFERENCES(watched[i], before[i]);
}

static void offer(void *pointer) {
    cl_dx9_surface_info_khr info = {pointer, NULL};
    REFUSED(CL_INVALID_DX9_MEDIA_SURFACE_KHR, create_from_surface, context, 0, adapter_type, &info,
            0);
    REFUSED(CL_INVALID_D3D11_RESOURCE_KHR, from_2d, context, 0, pointer, 0);
}

static HRESULT WINAPI must_not_run(void) {
    REQUIRE(false, "a freed object was called");
    return E_FAIL;
}

/* It keeps its table, as an object does whose heap leaves freed bytes alone. */
static void *new_freed_object(void) {
    static void *const table[] = {must_not_run, must_not_run, must_not_run};
    void *const **block = HeapAlloc(GetProcessHeap(), 0, 60000), *const **object = block + 40;
    *object = table;
    HeapFree(GetProcessHeap(), 0, block);
    return object;
}

static void check_bad_pointers(void) {
    static void *data[4] = {data, data, data, data};
    void *const wild[] = {(void *)0x44440000, (void *)1, (void *)-8, data, allocate(64), d3d};
    for (size_t i = 0; i < ARRAYSIZE(wild); i++) {
        cl_context_properties properties[] = {CL_CONTEXT_D3D10_DEVICE_KHR, (intptr_t)wild[i], 0};
        CHECK(clReleaseContext(CREATE(clCreateContext, properties, 1, &device, NULL, NULL)));
    }
    adapter_type = CL_ADAPTER_D3D9EX_KHR;
    open_context((cl_context_properties[]){CL_CONTEXT_ADAPTER_D3D9EX_KHR, (intptr_t)d3d,
                                           CL_CONTEXT_D3D11_DEVICE_KHR, (intptr_t)d3d11, 0});
    IDirect3DSurface9 *alive = new_plain_surface(8, 8, D3DFMT_R5G6B5, D3DPOOL_SYSTEMMEM);
    offer(alive);
    REQUIRE_REFERENCES(alive, 1);
    ULONG before[] = {references(d3d), references(d3d11)};
    for (int round = 0; round < ROUNDS; round++) {
        IDirect3DSurface9 *surface = new_plain_surface(8, 8, NV12, D3DPOOL_DEFAULT);
        Texture2D *texture = new_texture(d3d11, texture_desc(8, 8, DXGI_FORMAT_R32_UINT));
        COM(surface, Release);
        COM(texture, Release);
        offer(round % 2 ? (void *)surface : texture);
        offer(new_freed_object());
        offer(wild[round % ARRAYSIZE(wild)]);
    }
    REQUIRE_REFERENCES(d3d, before[0]);
    REQUIRE_REFERENCES(d3d11, before[1]);
    tear_down();
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "counts bad-pointers");
    REQUIRE(find_dx9(), "the driver has no DX9 sharing");
    find_functions();
    d3d = new_d3d9(mode_is("bad-pointers"));
    d3d11 = new_d3d();
    if (mode_is("counts"))
        check_counts();
    else
        check_bad_pointers();
}
