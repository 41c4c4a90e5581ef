/* Everything that a program may expect of cl_khr_d3d10_sharing or cl_khr_d3d11_sharing. */
#include "textures.h"

#include "sharing_checks.h"

/* Odd, so that rows meet no alignment and levels round down. */
enum { W = 37, H = 11, D = 5, VERTEX_BUFFER = 1, RENDER_TARGET = 0x20 };
enum { BAD_RESOURCE = NAMED(CL_INVALID_, _RESOURCE_KHR) };
#define RGBA8 DXGI_FORMAT_R8G8B8A8_UNORM

static cl_mem wrap(void *resource, UINT index, cl_mem_flags flags) {
    unsigned dimension = dimension_of(resource);
    cl_mem mem = dimension == BUFFER      ? CREATE(from_buffer, context, flags, resource)
                 : dimension == TEXTURE2D ? CREATE(from_2d, context, flags, resource, index)
                                          : CREATE(from_3d, context, flags, resource, index);
    REQUIRE_ANSWER(clGetMemObjectInfo, mem, NAMED(CL_MEM_, _RESOURCE_KHR), void *, resource);
    REQUIRE_ANSWER(clGetMemObjectInfo, mem, CL_MEM_FLAGS, cl_mem_flags, flags);
    if (dimension != BUFFER)
        REQUIRE_ANSWER(clGetImageInfo, mem, NAMED(CL_IMAGE_, _SUBRESOURCE_KHR), cl_uint, index);
    return mem;
}

/* Each of the resource's `count` subresources holds the picture of its index, and is shared in
 * turn. Only the shared one may change. Releases the resource. */
static void check_resource(void *resource, UINT count) {
    static int turn;
    printf("resource %d\n", turn);
    for (UINT index = 0; index < count; index++) {
        cl_mem mem = wrap(resource, index, accesses[turn++ % ARRAYSIZE(accesses)]);
        exchange(mem, measure_resource(resource, index), picture(index), picture(9));
        for (UINT other = 0; other < count; other++)
            require_resource(resource, other, picture(other <= index ? 9 : other));
        CHECK(clReleaseMemObject(mem));
    }
    REQUIRE(COM((Resource *)resource, Release) == 0, "the resource is still held");
}

static void *draw_all(void *resource, UINT count) {
    for (UINT index = 0; index < count; index++)
        move_resource(resource, index, WRITE, picture(index));
    return resource;
}

static void check_usage(int usage, UINT access) {
    NAMED(, _SUBRESOURCE_DATA) data = {picture(0), W * 4, W * H * 4};
    UINT bind = usage == USAGE_STAGING ? 0 : SHADER_RESOURCE;
    BufferDesc bytes = {W * 4, usage, bind ? VERTEX_BUFFER : 0, .CPUAccessFlags = access};
    Texture2DDesc flat = {W, H, 1, 1, RGBA8, {1, 0}, usage, bind, access, 0};
    Texture3DDesc deep = {W, H, D, 1, RGBA8, usage, bind, access, 0};
    Buffer *buffer;
    Texture2D *texture;
    Texture3D *volume;
    D3D_CHECK(COM(d3d, CreateBuffer, &bytes, &data, &buffer));
    D3D_CHECK(COM(d3d, CreateTexture2D, &flat, &data, &texture));
    D3D_CHECK(COM(d3d, CreateTexture3D, &deep, &data, &volume));
    if (usage == USAGE_IMMUTABLE) {
        REFUSED(BAD_RESOURCE, from_buffer, context, 0, buffer);
        REFUSED(BAD_RESOURCE, from_2d, context, 0, texture, 0);
        REFUSED(BAD_RESOURCE, from_3d, context, 0, volume, 0);
    }
    void *const all[] = {buffer, texture, volume};
    for (size_t i = 0; i < ARRAYSIZE(all); i++)
        check_resource(all[i], usage != USAGE_IMMUTABLE);
}

static void check_resources(void) {
    check_usage(USAGE_DEFAULT, 0);
    check_usage(USAGE_DYNAMIC, CPU_WRITE);
    check_usage(USAGE_STAGING, CPU_READ);
    check_usage(USAGE_IMMUTABLE, 0);
    for (size_t i = 0; i < ARRAYSIZE(resource_formats); i++) {
        Texture2D *texture = new_texture(d3d, texture_desc(W, H, resource_formats[i].format));
        check_resource(draw_all(texture, 1), 1);
    }

    Texture2DDesc layers = texture_desc(W, H, RGBA8);
    layers.MipLevels = 3, layers.ArraySize = 2;
    check_resource(draw_all(new_texture(d3d, layers), 6), 6);
    Texture3DDesc levels = {W, H, D, 2, RGBA8, .BindFlags = SHADER_RESOURCE};
    Texture3D *volume;
    D3D_CHECK(COM(d3d, CreateTexture3D, &levels, NULL, &volume));
    check_resource(draw_all(volume, 2), 2);
}

/* The copies must leave the program's predicate as it was. */
static void check_predicate(cl_mem mem, Texture2D *texture) {
    NAMED(, _QUERY_DESC) desc = {NAMED(, _QUERY_OCCLUSION_PREDICATE), 0};
    NAMED(I, Predicate) * predicate, *found;
    BOOL value;
    Commands *commands = commands_of(d3d);
    D3D_CHECK(COM(d3d, CreatePredicate, &desc, &predicate));
    COM(commands, SetPredication, predicate, TRUE);
    exchange(mem, measure_resource(texture, 0), picture(3), picture(4));
    COM(commands, GetPredication, &found, &value);
    REQUIRE(found == predicate && value, "the predicate has changed");
    COM(commands, SetPredication, NULL, FALSE);
    require_resource(texture, 0, picture(4));
    COM(found, Release);
    COM(predicate, Release);
    COM(commands, Release);
}

static void check_devices(void) {
    const cl_uint source = NAMED(CL_, _DEVICE_KHR), all = NAMED(CL_ALL_DEVICES_FOR_, _KHR);
    cl_device_id found = NULL;
    cl_uint count;
    CHECK(get_devices(platform, source, d3d, all, 1, &found, &count));
    REQUIRE(found == device && count == 1, "the device is not offered");
    EXPECT(CL_INVALID_VALUE, get_devices(platform, 0, d3d, all, 1, &found, NULL));
    EXPECT(CL_INVALID_VALUE, get_devices(platform, source, d3d, 0, 1, &found, NULL));
    REQUIRE_ANSWER(clGetContextInfo, context, NAMED(CL_CONTEXT_, _PREFER_SHARED_RESOURCES_KHR),
                   cl_bool, CL_FALSE);

    const cl_context_properties key = NAMED(CL_CONTEXT_, _DEVICE_KHR);
    cl_context_properties wild[] = {key, 0x44440000, 0};
    const cl_context_properties other =
        D3D == 10 ? CL_CONTEXT_D3D11_DEVICE_KHR : CL_CONTEXT_D3D10_DEVICE_KHR;
    cl_context_properties two[] = {key, (intptr_t)d3d, other, (intptr_t)d3d, 0};
    REFUSED(NAMED(CL_INVALID_, _DEVICE_KHR), clCreateContext, wild, 1, &device, NULL, NULL);
    REFUSED(CL_INVALID_OPERATION, clCreateContext, two, 1, &device, NULL, NULL);
}

static void check_refused_texture(cl_int expected, Device *on, Texture2DDesc desc) {
    Texture2D *texture = new_texture(on, desc);
    REFUSED(expected, from_2d, context, 0, texture, 0);
    REQUIRE(COM(texture, Release) == 0, "the texture is still held");
}

static void check_errors(void) {
    Texture2DDesc desc = texture_desc(W, H, RGBA8), multisampled = desc;
    multisampled.SampleDesc.Count = 4, multisampled.BindFlags = RENDER_TARGET;
    check_refused_texture(BAD_RESOURCE, d3d, multisampled);
    check_refused_texture(BAD_RESOURCE, new_d3d(), desc);
    check_refused_texture(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, d3d,
                          texture_desc(W, H, DXGI_FORMAT_R10G10B10A2_UNORM));

    Texture2D *texture = new_texture(d3d, desc);
    cl_context unshared = CREATE(clCreateContext, NULL, 1, &device, NULL, NULL);
    REFUSED(CL_INVALID_CONTEXT, from_2d, unshared, 0, texture, 0);
    CHECK(clReleaseContext(unshared));
    REFUSED(CL_INVALID_VALUE, from_2d, context, CL_MEM_USE_HOST_PTR, texture, 0);
    REFUSED(CL_INVALID_VALUE, from_2d, context, 0, texture, 1);
    REFUSED(BAD_RESOURCE, from_buffer, context, 0, (void *)texture);
    REFUSED(BAD_RESOURCE, from_3d, context, 0, (void *)texture, 0);
    REFUSED(BAD_RESOURCE, from_2d, context, 0, NULL, 0);
    REFUSED(BAD_RESOURCE, from_2d, context, 0, (void *)0x44440000, 0);

    CHECK(clReleaseMemObject(wrap(texture, 0, CL_MEM_READ_WRITE)));
    cl_mem mem = wrap(texture, 0, CL_MEM_READ_WRITE), plain = new_image(0, rgba8, W, H, NULL);
    REFUSED(BAD_RESOURCE, from_2d, context, 0, texture, 0);
    EXPECT(BAD_RESOURCE, clGetMemObjectInfo(plain, NAMED(CL_MEM_, _RESOURCE_KHR), 0, NULL, NULL));
    EXPECT(BAD_RESOURCE, clGetImageInfo(plain, NAMED(CL_IMAGE_, _SUBRESOURCE_KHR), 0, NULL, NULL));
    CHECK(clReleaseMemObject(plain));

    write_behind_a_gate(mem, measure_resource(texture, 0), picture(3));
    require_resource(texture, 0, picture(3));
    check_predicate(mem, texture);
    check_states_and_counts(mem, texture);
    COM(texture, Release);
}

int main(void) {
    find_functions();
    extension = (struct extension){"cl_khr_d3d" TEXT_OF(D3D) "_sharing",
                                   acquire,
                                   release,
                                   NAMED(CL_COMMAND_ACQUIRE_, _OBJECTS_KHR),
                                   NAMED(CL_COMMAND_RELEASE_, _OBJECTS_KHR),
                                   NAMED(CL_, _RESOURCE_ALREADY_ACQUIRED_KHR),
                                   NAMED(CL_, _RESOURCE_NOT_ACQUIRED_KHR)};
    require_advertised();
    d3d = new_d3d();
    ULONG before = references(d3d);
    open_d3d_context();
    check_devices();
    check_resources();
    check_errors();
    check_context_count(d3d, before);
    puts("sharing works");
}
