// libs: -ld3d9
// case: d3d9 | args=d3d9 | options=--fix interop-copy | plain=any | traced=0
//   | finds=error:interop-state | says=sharing works
// case: d3d9ex-every-format | args=d3d9ex
//   | env=OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so
//   | options=--fix interop-copy | plain=any | traced=0 | finds=error:interop-state
//   | says=21 of 21 formats

/* Everything that a program may expect of cl_khr_dx9_media_sharing. PoCL 3.1 lacks CL_RG images,
 * and Oclgrind has them. */
#include "surfaces.h"

#include "sharing_checks.h"

/* Even, for the planar formats, and with rows that meet no alignment. */
enum { W = 38, H = 10 };

static void draw(IDirect3DSurface9 *surface, cl_uint plane, int n) {
    REQUIRE(move_plane(surface, plane, WRITE, picture(n)), "cannot write the surface");
}

static bool device_has(cl_image_format wanted) {
    cl_image_format formats[512];
    cl_uint count;
    CHECK(clGetSupportedImageFormats(context, CL_MEM_READ_WRITE, CL_MEM_OBJECT_IMAGE2D, 512,
                                     formats, &count));
    for (cl_uint i = 0; i < count; i++)
        if (memcmp(&formats[i], &wanted, sizeof wanted) == 0)
            return true;
    return false;
}

#define REFUSES(expected, surface, type, plane)                  \
    REFUSED(expected, create_from_surface, context, 0, type,    \
            &(cl_dx9_surface_info_khr){(void *)surface, NULL}, plane)

/* Each plane has a picture of its own, and only the wrapped one may change. */
static void check_formats(void) {
    size_t shared = 0;
    for (size_t i = 0; i < ARRAYSIZE(plane_formats); i++) {
        struct plane_format known = plane_formats[i];
        printf("format %#x, plane %u\n", known.format, known.plane);
        IDirect3DSurface9 *surface =
            known.format == NV12 || known.format == YV12
                ? new_plain_surface(W + 2, H, known.format, D3DPOOL_DEFAULT)
                : new_texture_surface(W, H, known.format, D3DUSAGE_DYNAMIC, 0);
        if (device_has(known.image)) {
            for (cl_uint plane = 0; measure_plane(surface, plane).size; plane++)
                draw(surface, plane, plane);
            cl_mem image = wrap_plane(surface, known.plane, CL_MEM_READ_WRITE);
            REQUIRE_ANSWER(clGetImageInfo, image, CL_IMAGE_DX9_MEDIA_PLANE_KHR, cl_uint,
                           known.plane);
            exchange(image, measure_plane(surface, known.plane), picture(known.plane), picture(7));
            for (cl_uint plane = 0; measure_plane(surface, plane).size; plane++)
                require_plane(surface, plane, picture(plane == known.plane ? 7 : plane));
            CHECK(clReleaseMemObject(image));
            shared++;
        } else {
            REFUSES(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, surface, adapter_type, known.plane);
        }
        REQUIRE(COM(surface, Release) == 0, "the surface is still held");
    }
    printf("%d of %d formats\n", (int)shared, (int)ARRAYSIZE(plane_formats));
}

static IDirect3DSurface9 *new_target(D3DMULTISAMPLE_TYPE samples, BOOL lockable) {
    IDirect3DSurface9 *surface;
    D3D_CHECK(COM(d3d, CreateRenderTarget, W, H, D3DFMT_A8R8G8B8, samples, 0, lockable, &surface,
                  NULL));
    return surface;
}

/* Each way to reach a surface. Plain render targets are the program's own way to them all. */
static void check_kinds(void) {
    IDirect3DSurface9 *window = new_target(D3DMULTISAMPLE_NONE, FALSE);
    IDirect3DSurface9 *source = new_target(D3DMULTISAMPLE_NONE, FALSE);
    IDirect3DSurface9 *const kinds[] = {
        new_plain_surface(W, H, D3DFMT_A8R8G8B8, D3DPOOL_DEFAULT),
        new_target(D3DMULTISAMPLE_NONE, TRUE),
        new_target(D3DMULTISAMPLE_NONE, FALSE),
        new_texture_surface(W, H, D3DFMT_A8R8G8B8, D3DUSAGE_RENDERTARGET, 0),
        new_texture_surface(W, H, D3DFMT_A8R8G8B8, 0, 2),
        new_target(D3DMULTISAMPLE_4_SAMPLES, FALSE),
    };
    for (size_t i = 0; i < ARRAYSIZE(kinds); i++) {
        for (size_t access = 0; access < ARRAYSIZE(accesses); access++) {
            printf("kind %d, access %d\n", (int)i, (int)access);
            bool is_multisampled = i == ARRAYSIZE(kinds) - 1;
            draw(is_multisampled ? source : kinds[i], 0, access);
            if (is_multisampled)
                D3D_CHECK(COM(d3d, StretchRect, source, NULL, kinds[i], NULL, D3DTEXF_NONE));
            cl_mem image = wrap_plane(kinds[i], 0, accesses[access]);
            exchange(image, measure_plane(window, 0), picture(access), picture(7));
            D3D_CHECK(COM(d3d, StretchRect, kinds[i], NULL, window, NULL, D3DTEXF_NONE));
            require_plane(window, 0, picture(7));
            CHECK(clReleaseMemObject(image));
        }
        COM(kinds[i], Release);
    }
    COM(window, Release);
    COM(source, Release);
}

static void check_devices(void) {
    clGetDeviceIDsFromDX9MediaAdapterKHR_fn ask = LOOK_UP(clGetDeviceIDsFromDX9MediaAdapterKHR);
    const cl_uint all = CL_ALL_DEVICES_FOR_DX9_MEDIA_ADAPTER_KHR;
    cl_device_id found = NULL;
    cl_uint count, bad_type = 0;
    void *wild = (void *)0x44440000;
    CHECK(ask(platform, 1, &adapter_type, &d3d, all, 1, &found, &count));
    REQUIRE(found == device && count == 1, "the device is not offered");
    EXPECT(CL_INVALID_VALUE, ask(platform, 0, &adapter_type, &d3d, all, 1, &found, NULL));
    EXPECT(CL_INVALID_VALUE, ask(platform, 1, &bad_type, &d3d, all, 1, &found, NULL));
    EXPECT(CL_INVALID_VALUE, ask(platform, 1, &adapter_type, &wild, all, 1, &found, NULL));
    EXPECT(CL_INVALID_VALUE, ask(platform, 1, &adapter_type, &d3d, 0, 1, &found, NULL));
    EXPECT(CL_INVALID_VALUE, ask(platform, 1, &adapter_type, &d3d, all, 0, &found, NULL));
    EXPECT(CL_INVALID_VALUE, ask(platform, 1, &adapter_type, &d3d, all, 0, NULL, NULL));

    cl_context_properties properties[] = {CL_CONTEXT_ADAPTER_D3D9EX_KHR,
                                          (intptr_t)(mode_is("d3d9") ? d3d : wild), 0};
    REFUSED(CL_INVALID_DX9_MEDIA_ADAPTER_KHR, clCreateContext, properties, 1, &device, NULL, NULL);
}

static void check_errors_and_queries(void) {
    IDirect3DSurface9 *surface = new_plain_surface(W, H, D3DFMT_A8R8G8B8, D3DPOOL_DEFAULT);
    IDirect3DSurface9 *in_memory = new_plain_surface(W, H, D3DFMT_A8R8G8B8, D3DPOOL_SYSTEMMEM);
    IDirect3DSurface9 *unlisted = new_plain_surface(W, H, D3DFMT_R5G6B5, D3DPOOL_DEFAULT);
    void *const no_surfaces[] = {NULL, (void *)0x44440000, d3d, in_memory};
    for (size_t i = 0; i < ARRAYSIZE(no_surfaces); i++)
        REFUSES(CL_INVALID_DX9_MEDIA_SURFACE_KHR, no_surfaces[i], adapter_type, 0);
    REFUSES(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, unlisted, adapter_type, 0);
    REFUSES(CL_INVALID_VALUE, surface, adapter_type, 1);
    REFUSES(CL_INVALID_OPERATION, surface, 0, 0);
    REFUSED(CL_INVALID_DX9_MEDIA_SURFACE_KHR, create_from_surface, context, 0, adapter_type, NULL,
            0);
    COM(in_memory, Release);
    COM(unlisted, Release);

    cl_mem image = wrap_plane(surface, 0, CL_MEM_READ_WRITE), plain = new_buffer(0);
    cl_dx9_surface_info_khr info;
    const cl_mem_info name = CL_MEM_DX9_MEDIA_SURFACE_INFO_KHR;
    EXPECT(CL_INVALID_DX9_MEDIA_SURFACE_KHR,
           clGetMemObjectInfo(plain, name, sizeof info, &info, NULL));
    EXPECT(CL_INVALID_VALUE, clGetMemObjectInfo(image, name, 1, &info, NULL));
    CHECK(clGetMemObjectInfo(image, name, sizeof info, &info, NULL));
    REQUIRE(info.resource == surface && !info.shared_handle, "wrong surface info");
    REQUIRE_ANSWER(clGetMemObjectInfo, image, CL_MEM_DX9_MEDIA_ADAPTER_TYPE_KHR, cl_uint,
                   adapter_type);
    CHECK(clReleaseMemObject(plain));

    write_behind_a_gate(image, measure_plane(surface, 0), picture(3));
    require_plane(surface, 0, picture(3));
    check_states_and_counts(image, surface);
    COM(surface, Release);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "d3d9 d3d9ex");
    REQUIRE(find_dx9(), "the driver has no DX9 sharing");
    extension = (struct extension){"cl_khr_dx9_media_sharing",
                                   acquire_surfaces,
                                   release_surfaces,
                                   CL_COMMAND_ACQUIRE_DX9_MEDIA_SURFACES_KHR,
                                   CL_COMMAND_RELEASE_DX9_MEDIA_SURFACES_KHR,
                                   CL_DX9_MEDIA_SURFACE_ALREADY_ACQUIRED_KHR,
                                   CL_DX9_MEDIA_SURFACE_NOT_ACQUIRED_KHR};
    require_advertised();
    d3d = new_d3d9(mode_is("d3d9ex"));
    ULONG before = references(d3d);
    open_context_on(mode_is("d3d9") ? CL_ADAPTER_D3D9_KHR : CL_ADAPTER_D3D9EX_KHR, d3d);
    check_devices();
    check_formats();
    check_kinds();
    check_errors_and_queries();
    check_context_count(d3d, before);
    puts("sharing works");
}
