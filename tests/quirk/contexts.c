/* Contexts: keeps the sharing properties, which the real driver would refuse. */
#include "quirk.h"

typedef void(CL_CALLBACK *notify_fn)(const char *, const void *, size_t, void *);

struct context {
    notify_fn notify;
    void *user_data;
    size_t length; /* Of the properties, with their terminator; 0 if there were none. */
    cl_context_properties properties[];
};

static struct table contexts;

static bool is_for_sharing(cl_context_properties name) {
    if (has_bug(NO_SHARING))
        return false;
#ifdef _WIN32
    if (name == CL_CONTEXT_D3D10_DEVICE_KHR || name == CL_CONTEXT_D3D11_DEVICE_KHR)
        return true;
#endif
    return (name >= CL_GL_CONTEXT_KHR && name <= CL_CGL_SHAREGROUP_KHR) ||
           (name >= CL_CONTEXT_ADAPTER_D3D9_KHR && name <= CL_CONTEXT_ADAPTER_DXVA_KHR) ||
           name == CL_CONTEXT_INTEROP_USER_SYNC;
}

static size_t list_length(const cl_context_properties *properties) {
    if (!properties)
        return 0;
    size_t end = 0;
    while (properties[end])
        end += 2;
    return end + 1;
}

static cl_context_properties *without_sharing(const cl_context_properties *properties) {
    if (!properties)
        return NULL;
    cl_context_properties *kept = allocate(list_length(properties) * sizeof *kept), *end = kept;
    for (; *properties; properties += 2) {
        if (!is_for_sharing(*properties)) {
            *end++ = properties[0];
            *end++ = properties[1];
        }
    }
    if (end != kept)
        return kept;
    free(kept);
    return NULL;
}

static cl_context remember(cl_context context, const cl_context_properties *properties,
                           notify_fn notify, void *user_data) {
    if (!context)
        return NULL;
    size_t length = list_length(properties);
    struct context *record = allocate(sizeof *record + length * sizeof *properties);
    *record = (struct context){notify, user_data, length};
    if (properties)
        memcpy(record->properties, properties, length * sizeof *properties);
    free(table_take(&contexts, context)); /* A dead context's, at the same address. */
    table_put(&contexts, context, record);
    return context;
}

static cl_context CL_API_CALL create_context(const cl_context_properties *properties,
                                             cl_uint count, const cl_device_id *devices,
                                             notify_fn notify, void *user_data,
                                             cl_int *errcode_ret) {
    cl_context_properties *kept = without_sharing(properties);
    cl_context context =
        real.clCreateContext(kept, count, devices, notify, user_data, errcode_ret);
    free(kept);
    return remember(context, properties, notify, user_data);
}

static cl_context CL_API_CALL create_from_type(const cl_context_properties *properties,
                                               cl_device_type type, notify_fn notify,
                                               void *user_data, cl_int *errcode_ret) {
    cl_context_properties *kept = without_sharing(properties);
    cl_context context =
        real.clCreateContextFromType(kept, real_device_type(type), notify, user_data, errcode_ret);
    free(kept);
    return remember(context, properties, notify, user_data);
}

static cl_int CL_API_CALL get_context_info(cl_context context, cl_context_info name, size_t room,
                                           void *out, size_t *size_ret) {
    struct context *record = table_get(&contexts, context);
    if (!record || name != CL_CONTEXT_PROPERTIES)
        return real.clGetContextInfo(context, name, room, out, size_ret);
    size_t size = record->length * sizeof *record->properties;
    return answer(record->properties, size, room, out, size_ret);
}

bool context_has_property(cl_context context, cl_context_properties name) {
    struct context *record = table_get(&contexts, context);
    for (size_t i = 0; record && i + 1 < record->length; i += 2)
        if (record->properties[i] == name)
            return record->properties[i + 1] != 0;
    return false;
}

void notify_context(cl_context context, const char *message) {
    struct context *record = table_get(&contexts, context);
    if (record && record->notify)
        record->notify(message, NULL, 0, record->user_data);
}

void patch_contexts(cl_icd_dispatch *live) {
    live->clCreateContext = create_context;
    live->clCreateContextFromType = create_from_type;
    live->clGetContextInfo = get_context_info;
}
