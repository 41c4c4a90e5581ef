/* Makes calls with every sort of argument, for the tests of what a trace holds. */
#include "../common.h"

#include <CL/cl_ext.h>

static atomic_bool called_back;

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *data) {
    (void)event, (void)status, (void)data;
    called_back = true;
}

static void images(void) {
    static char pixels[4 * 40 * 8];
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE2D,
                          .image_width = 30,
                          .image_height = 8,
                          .image_row_pitch = 160};
    cl_mem image = CREATE(clCreateImage, context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, &format,
                          &desc, pixels);
    size_t origin[] = {0, 0, 0}, region[] = {30, 8, 1}, pitch;
    CHECK(clEnqueueWriteImage(queue, image, CL_TRUE, origin, region, 128, 0, pixels, 0, NULL, NULL));
    CHECK(clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 144, 0, pixels, 0, NULL, NULL));
    void *mapped = CREATE(clEnqueueMapImage, queue, image, CL_TRUE, CL_MAP_READ, origin, region,
                          &pitch, NULL, 0, NULL, NULL);
    printf("%zu\n", pitch);
    CHECK(clEnqueueUnmapMemObject(queue, image, mapped, 0, NULL, NULL));
    CHECK(clGetImageInfo(image, CL_IMAGE_WIDTH, sizeof pitch, &pitch, NULL));
}

static void kernels(void) {
    const char *source = "#warning \"mind \033[2J the gap\"\n"
                         "kernel void scale(global int *v, int by, float f, global int *s) {}";
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "-DTWO=2", NULL, NULL));
    cl_kernel kernel;
    CHECK(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    char *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0);
    set_mem_arg(kernel, 0, new_buffer(1));
    CHECK(clSetKernelArg(kernel, 1, sizeof(cl_int), &(cl_int){-7}));
    CHECK(clSetKernelArg(kernel, 2, sizeof(cl_float), &(cl_float){1.5f}));
    CHECK(clSetKernelArgSVMPointer(kernel, 3, shared + 256));
    /* The driver rejects the index before it reads the value. */
    EXPECT(CL_INVALID_ARG_INDEX, clSetKernelArg(kernel, 9, 4, (void *)0x5000));

    cl_event gate = new_gate(), done;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){16, 2}, NULL, 1, &gate, &done));
    CHECK(clSetEventCallback(done, CL_COMPLETE, on_complete, NULL));
    REQUIRE(status_of(done) == CL_QUEUED, "not queued");
    open_gate(gate);
    CHECK(clWaitForEvents(1, &done));
    await_flag(&called_back);
}

/* Through pointers, with the signatures that this machine's driver and headers agree on. */
static void command_buffer(void) {
#define LOOK_UP(name) name##_fn name = clGetExtensionFunctionAddressForPlatform(platform, #name)
    LOOK_UP(clCreateCommandBufferKHR);
    LOOK_UP(clFinalizeCommandBufferKHR);
    cl_command_buffer_khr recorded = CREATE(clCreateCommandBufferKHR, 1, &queue, NULL);
    cl_int (*copy)() = clGetExtensionFunctionAddressForPlatform(platform, "clCommandCopyBufferKHR");
    cl_name_version extensions[128] = {0};
    CHECK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof extensions, extensions,
                          NULL));
    cl_name_version *found = extensions;
    while (strcmp(found->name, "cl_khr_command_buffer") != 0)
        found++;
    cl_mem from = new_buffer(1), to = new_buffer(2);
    CHECK(found->version < CL_MAKE_VERSION(0, 9, 5)
              ? copy(recorded, NULL, from, to, 4L, 8L, 12L, 0, NULL, NULL, NULL)
              : copy(recorded, NULL, NULL, from, to, 4L, 8L, 12L, 0, NULL, NULL, NULL));
    CHECK(clFinalizeCommandBufferKHR(recorded));
}

int main(void) {
    find_device();
    open_context((cl_context_properties[]){CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0});
    images();
    kernels();
    command_buffer();
}
