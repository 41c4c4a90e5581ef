/* Passes a page that earlier calls have read, and that is gone, to a call that the driver refuses
 * without looking at it. */
#include "steps.h"

#include <sys/mman.h>

static Work work;

static cl_int call_with(void *page, bool is_refused) {
    cl_uint dimensions = is_refused ? 7 : 1;
    if (mode_is("argument"))
        return clSetKernelArg(work.kernel, dimensions, sizeof(cl_int), page);
    if (mode_is("sizes"))
        return clEnqueueNDRangeKernel(work.queue, work.kernel, dimensions, NULL, page, NULL, 0, NULL,
                                      NULL);
    return clEnqueueNDRangeKernel(work.queue, work.kernel, dimensions, NULL, NULL, NULL, 1, page,
                                  NULL);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "argument sizes events");
    find_device();
    step_create(&work);
    step_build(&work);
    step_launch(&work);
    size_t *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = mode_is("events") ? (size_t)work.launched : N;
    CHECK(call_with(page, false));
    /* Unlike `munmap`, this keeps other mappings from taking its place. */
    mmap(page, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    cl_int refusal = mode_is("argument") ? CL_INVALID_ARG_INDEX : CL_INVALID_WORK_DIMENSION;
    EXPECT(refusal, call_with(page, true));
    step_wait(&work);
    step_release(&work);
    puts("done");
}
