/* Which bugs the environment switches on. */
#include "quirk.h"

static const char *const names[BUG_COUNT] = {
    [CROSS_THREAD_CRASH] = "cross-thread-crash",
    [STALE_ADDRESS] = "stale-address",
    [SLOW_INTEROP] = "slow-interop",
    [ACQUIRE_HANGS] = "acquire-hangs",
    [ACQUIRE_FAILS] = "acquire-fails",
    [THREAD_CRASH] = "thread-crash",
    [GL_NO_DEVICE] = "gl-no-device",
    [GL_WRONG_DEVICE] = "gl-wrong-device",
    [D3D_NO_DEVICE] = "d3d-no-device",
    [D3D_WRONG_DEVICE] = "d3d-wrong-device",
    [NO_SHARING] = "no-sharing",
    [REFUSE_RESOURCES] = "refuse-resources",
    [DX9_UNADVERTISED] = "dx9-unadvertised",
    [DX9_ADAPTER_CRASH] = "dx9-adapter-crash",
    [PITCH_CREATE] = "pitch-create",
    [PITCH_SLICES] = "pitch-slices",
    [PITCH_WRITE] = "pitch-write",
    [PITCH_READ] = "pitch-read",
    [PITCH_MAP] = "pitch-map",
    [PITCH_RECT_WRITE] = "pitch-rect-write",
    [PITCH_RECT_READ] = "pitch-rect-read",
    [DEFERRED_WRITE] = "deferred-write",
    [EARLY_WAIT] = "early-wait",
    [LATE_STATUS] = "late-status",
    [KERNEL_FAILS] = "kernel-fails",
    [ARRAY_COPY_FAILS] = "array-copy-fails",
    [NOTIFY_MESSAGE] = "notify-message",
    [ZOMBIE_MEMORY] = "zombie-memory",
    [DIRTY_MEMORY] = "dirty-memory",
    [TIGHT_MEMORY] = "tight-memory",
    [EARLY_FREE] = "early-free",
    [NEEDS_FLUSH] = "needs-flush",
    [LATE_KERNELS] = "late-kernels",
    [NOT_THREAD_SAFE] = "not-thread-safe",
    [EXIT_TEARDOWN] = "exit-teardown",
    [UNLOAD_CRASH] = "unload-crash",
    [CONSTRUCTOR_HANGS] = "constructor-hangs",
    [CONSTRUCTOR_CRASHES] = "constructor-crashes",
    [CONSTRUCTOR_EXITS] = "constructor-exits",
    [LOAD_HANGS] = "load-hangs",
    [DEVICES_HANG] = "devices-hang",
    [CONTEXT_HANGS] = "context-hangs",
    [RELEASE_HANGS] = "release-hangs",
    [REFUSE_OFFSET] = "refuse-offset",
    [LITTLE_MEMORY] = "little-memory",
    [ONE_SHOT_HANDLER] = "one-shot-handler",
    [REVERSED_KERNELS] = "reversed-kernels",
    [MIPMAPS] = "mipmaps",
    [MORE_EXTENSIONS] = "more-extensions",
    [USM] = "usm",
    [USM_MIGRATES] = "usm-migrates",
};

static bool enabled[BUG_COUNT];
static size_t alignment = 256;
static bool pads_floats;

static enum bug bug_named(const char *name) {
    for (enum bug bug = 0; bug < BUG_COUNT; bug++)
        if (strcmp(name, names[bug]) == 0)
            return bug;
    die("QUIRK names an unknown bug", name);
}

void read_bugs(void) {
    for (const char *list = getenv("QUIRK"); list && *list; list += strspn(list, ",")) {
        size_t length = strcspn(list, ",");
        char *name = memcpy(allocate(length + 1), list, length);
        enabled[bug_named(name)] = true;
        free(name);
        list += length;
    }

    const char *pixels = getenv("QUIRK_PITCH_ALIGN");
    if (pixels) {
        char *end;
        alignment = strtoul(pixels, &end, 10);
        if (*end || alignment < 1 || alignment > 65536)
            die("QUIRK_PITCH_ALIGN is not a number from 1 to 65536", pixels);
    }
    pads_floats = getenv("QUIRK_PITCH_FLOATS") != NULL;
}

bool has_bug(enum bug bug) {
    return enabled[bug];
}

size_t padded_width(size_t pixels) {
    return (pixels + alignment - 1) / alignment * alignment;
}

bool pads_format(cl_image_format format) {
    cl_channel_type type = format.image_channel_data_type;
    return pads_floats || (type != CL_FLOAT && type != CL_HALF_FLOAT);
}

/* A real fault, so that handlers and exit statuses see what a driver's bug would give them. */
void crash(void) {
    volatile int *volatile nowhere = NULL;
    *nowhere = 1;
}
