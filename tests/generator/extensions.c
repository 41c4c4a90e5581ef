/* Steps that call vendors' functions. Some are in no header or list of extensions, and a device may
 * refuse them, so their results go into the digest unjudged. */
#include "generator.h"

#define TRY(function, ...) digest_number(UNTYPED(function)(__VA_ARGS__))
/* For a function that returns a handle, or null. */
#define TRY_CREATE(function, ...) ((void *(*)())look_up(#function))(__VA_ARGS__, error_place())

/* Programs look functions up before they know that they will call them. */
void look_up_functions(void) {
    const char *const names[] = {"clCreateFromGLTexture", "clEnqueueCopyBufferP2PAMD",
                                 "clCreateCommandBufferKHR", "clNoSuchFunctionACME"};
    clGetExtensionFunctionAddressForPlatform(device.platform, ONE_OF(names));
    clGetExtensionFunctionAddress(ONE_OF(names));

    cl_int (*ask_loader)(cl_uint, size_t, void *, size_t *) =
        clGetExtensionFunctionAddress("clGetICDLoaderInfoOCLICD");
    char name[256];
    size_t size;
    if (ask_loader)
        CHECK(ask_loader(3, sizeof name, OR_NULL(name), OR_NULL(&size)));
}

static void create_with_intel_properties(void) {
    const cl_properties none[] = {0};
    const cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    const cl_image_desc square = {CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 16};
    void *content = OR_NULL(random_bytes(BLOCK));
    cl_mem_flags flags = content ? CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
    cl_mem image = TRY_CREATE(clCreateImageWithPropertiesINTEL, context, OR_NULL(none), flags,
                              &format, &square, content);
    CHECK(clReleaseMemObject(image));
    free(content);
}

static void ask_intel_about_kernels(void) {
    const size_t offset = 0, global = 64, local = 16, groups = 4;
    size_t answer;
    cl_ulong address;
    cl_kernel kernel = me->kernels[SCRAMBLE];
    Memory *buffer = any_memory(BUFFER, NULL);
    set_memory_argument(kernel, 0, buffer);
    set_number_argument(kernel, 1, 0);
    cl_command_queue queue = any_queue()->handle;
    TRY(clGetKernelSuggestedLocalWorkSizeINTEL, queue, kernel, 1, OR_NULL(&offset), &global,
        &answer);
    TRY(clGetKernelMaxConcurrentWorkGroupCountINTEL, queue, kernel, 1, &offset, &local, &answer);
    TRY(clGetDeviceFunctionPointerINTEL, device.id, program_of_kernels(), "stir", &address);
    TRY(clGetDeviceGlobalVariablePointerINTEL, device.id, program_of_kernels(), "none",
        OR_NULL(&answer), &address);

    Command *command = BEGIN(WRITES(buffer));
    end_or_replace(command,
                   UNTYPED(clEnqueueNDCountKernelINTEL)(QUEUE(command), kernel, 1, OR_NULL(&offset),
                                                        &groups, &local, EVENTS(command)));
}

static void CL_CALLBACK ignore_call(cl_uint function, void *call, void *user_data) {
    (void)function, (void)call, (void)user_data;
}

static void use_intel_tools(void) {
    void *tracer;
    cl_bool is_on;
    CHECK(UNTYPED(clCreateTracingHandleINTEL)(device.id, ignore_call, OR_NULL(&device), &tracer));
    TRY(clSetTracingPointINTEL, tracer, 0, CL_TRUE);
    TRY(clEnableTracingINTEL, tracer);
    TRY(clGetTracingStateINTEL, tracer, &is_on);
    TRY(clDisableTracingINTEL, tracer);
    TRY(clDestroyTracingHandleINTEL, tracer);
    TRY(clAddCommentINTEL, device.id, "a comment");

    cl_uint zero = 0;
    TRY(clSetPerformanceConfigurationINTEL, device.id, 1, &zero, &zero);
}

void use_intel_functions(void) {
    create_with_intel_properties();
    ask_intel_about_kernels();
    /* Tracing is for the whole process, and waits for other threads' calls. */
    if (!is_enabled("threads"))
        use_intel_tools();
}

void use_accelerator(void) {
    const cl_motion_estimation_desc_intel description = {0};
    void *accelerator =
        TRY_CREATE(clCreateAcceleratorINTEL, context, 0, sizeof description, &description);
    digest_number(accelerator != NULL);
    if (!accelerator)
        return;
    cl_uint type;
    size_t size;
    TRY(clGetAcceleratorInfoINTEL, accelerator, CL_ACCELERATOR_TYPE_INTEL, sizeof type,
        OR_NULL(&type), OR_NULL(&size));
    TRY(clRetainAcceleratorINTEL, accelerator);
    TRY(clReleaseAcceleratorINTEL, accelerator);
    TRY(clReleaseAcceleratorINTEL, accelerator);
}

void ask_for_va_api_formats(void) {
    struct {
        cl_uint fields[12];
    } formats[16];
    cl_uint count;
    void *list = OR_NULL(formats);
    TRY(clGetSupportedVA_APIMediaSurfaceFormatsINTEL, context, (cl_mem_flags)CL_MEM_READ_WRITE,
        CL_MEM_OBJECT_IMAGE2D, 0, list ? 16 : 0, list, list ? OR_NULL(&count) : &count);
}

void set_content_size(void) {
    cl_ulong size = BLOCK;
    cl_mem content = CREATE(clCreateBuffer, context, 0, BLOCK, NULL);
    cl_mem length = CREATE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof size, &size);
    TRY(clSetContentSizeBufferPoCL, content, length);
    CHECK(clReleaseMemObject(content));
    CHECK(clReleaseMemObject(length));
}

/* From cl_ext_buffer_device_address. */
enum { DEVICE_PRIVATE_ADDRESS = 0x5000, DEVICE_ADDRESS = 0x5001 };

void use_device_address(void) {
    announce_blind_spot("device address");
    const cl_mem_properties properties[] = {DEVICE_PRIVATE_ADDRESS, CL_TRUE, 0};
    void *content = random_bytes(BLOCK);
    cl_mem mem = CREATE(clCreateBufferWithProperties, context, properties, CL_MEM_COPY_HOST_PTR,
                        BLOCK, content);
    free(content);
    Memory *buffer = add_memory((Memory){.kind = BUFFER, .mem = mem, .size = BLOCK});
    cl_ulong address;
    CHECK(clGetMemObjectInfo(mem, DEVICE_ADDRESS, sizeof address, &address, NULL));

    cl_kernel kernel = CREATE(clCreateKernel, program_of_kernels(), "scramble");
    CHECK(UNTYPED(clSetKernelArgDevicePointerEXT)(kernel, 0, address));
    set_number_argument(kernel, 1, 0);
    Command *command = BEGIN(WRITES(buffer));
    CHECK(clEnqueueNDRangeKernel(QUEUE(command), kernel, 1, NULL, &(size_t){64}, NULL,
                                 EVENTS(command)));
    end_and_await(command);
    CHECK(clReleaseKernel(kernel));
}
