/* Runs one kernel on a plain image and then on a shared DX9 surface. */
#include "../dx9_functions.h"
#include "../image.h"

enum { WIDTH = 320, HEIGHT = 180, FRAMES = 40, TOLERATED_MS = 15 };

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

/* The best frame, unlike the mean, says little about the machine's load. */
static double best_frame_ms(cl_kernel kernel, cl_mem image, bool is_shared) {
    const size_t size[2] = {WIDTH, HEIGHT};
    double best = 1e9;
    set_mem_arg(kernel, 0, image);
    for (int frame = 0; frame < FRAMES; frame++) {
        double start = now_ms();
        if (is_shared)
            CHECK(acquire_surfaces(queue, 1, &image, 0, NULL, NULL));
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, size, NULL, 0, NULL, NULL));
        if (is_shared)
            CHECK(release_surfaces(queue, 1, &image, 0, NULL, NULL));
        CHECK(clFinish(queue));
        double took = now_ms() - start;
        best = took < best ? took : best;
    }
    return best;
}

/* Paints the surface white, releases everything, and fails if sharing was much slower. */
static void compare_frame_rates(cl_mem shared) {
    const char *source = "kernel void paint(write_only image2d_t image) {\n"
                         "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
                         "    write_imagef(image, at, (float4)(1));\n"
                         "}\n";
    cl_kernel kernel = build_kernel("paint", source);
    cl_mem plain = new_image(CL_MEM_WRITE_ONLY, rgba8, WIDTH, HEIGHT, NULL);
    double plain_ms = best_frame_ms(kernel, plain, false);
    double shared_ms = best_frame_ms(kernel, shared, true);

    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(plain));
    CHECK(clReleaseMemObject(shared));
    tear_down();
    REQUIRE(shared_ms - plain_ms < TOLERATED_MS,
            "%.0f frames a second on a plain image, but %.0f on a shared surface", 1e3 / plain_ms,
            1e3 / shared_ms);
}
