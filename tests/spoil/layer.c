/* A loader layer that spoils one kernel on any driver: each launch of the kernel that SPOIL_KERNEL
 * names becomes a marker, so that it succeeds and writes nothing. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const cl_icd_dispatch *below;
static cl_icd_dispatch table;

static bool is_spoilt(cl_kernel kernel) {
    const char *wanted = getenv("SPOIL_KERNEL");
    char name[4096];
    if (below->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL))
        return false;
    return wanted && strcmp(name, wanted) == 0;
}

static cl_int CL_API_CALL launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                 const size_t *offset, const size_t *global, const size_t *local,
                                 cl_uint waits, const cl_event *wait_list, cl_event *event) {
    if (is_spoilt(kernel))
        return below->clEnqueueMarkerWithWaitList(queue, waits, wait_list, event);
    return below->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, waits,
                                         wait_list, event);
}

static cl_int CL_API_CALL task(cl_command_queue queue, cl_kernel kernel, cl_uint waits,
                               const cl_event *wait_list, cl_event *event) {
    if (is_spoilt(kernel))
        return below->clEnqueueMarkerWithWaitList(queue, waits, wait_list, event);
    return below->clEnqueueTask(queue, kernel, waits, wait_list, event);
}

cl_int CL_API_CALL clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_ret) {
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION || (value && size < sizeof version))
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, &version, sizeof version);
    if (size_ret)
        *size_ret = sizeof version;
    return CL_SUCCESS;
}

cl_int CL_API_CALL clInitLayer(cl_uint entries, const cl_icd_dispatch *target,
                               cl_uint *entries_ret, const cl_icd_dispatch **table_ret) {
    cl_uint known = sizeof table / sizeof(void *);
    *entries_ret = entries < known ? entries : known;
    below = target;
    memcpy(&table, target, *entries_ret * sizeof(void *));
    table.clEnqueueNDRangeKernel = launch;
    table.clEnqueueTask = task;
    *table_ret = &table;
    return CL_SUCCESS;
}
