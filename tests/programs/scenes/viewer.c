/* Things for the viewer to show.
 * picture: a test card goes to an image and back, and a kernel doubles a buffer that is then mapped.
 * volume:  a 3D image is made from padded slices, and read back.
 * markup:  a source, a build log and a kernel's name hold HTML.
 * live:    makes a mistake once the file `go` exists, and ends once `end` does. */
#include "../image.h"

#include <unistd.h>

enum { WIDTH = 960, HEIGHT = 540 };

/* Colour bars and a ring, over a ramp that makes every row differ. */
static void paint(cl_uchar4 *pixels) {
    static const cl_uchar bars[][3] = {{200, 200, 200}, {210, 190, 40}, {40, 190, 200},
                                       {60, 180, 70},   {190, 70, 180}, {205, 60, 50},
                                       {50, 80, 200},   {50, 50, 55}};
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            int dx = x - WIDTH / 2, dy = y - HEIGHT / 2, distance = dx * dx + dy * dy;
            bool is_ring = distance > 180 * 180 && distance < 200 * 200;
            cl_uchar4 *pixel = &pixels[y * WIDTH + x];
            for (int channel = 0; channel < 3; channel++)
                pixel->s[channel] =
                    is_ring ? 255 : bars[x * 8 / WIDTH][channel] * (2 * HEIGHT - y) / (2 * HEIGHT);
            pixel->s[3] = 128 + (x * x + 7 * x * y + y) % 127;
        }
}

static void picture(void) {
    static cl_uchar4 sent[WIDTH * HEIGHT], received[WIDTH * HEIGHT];
    paint(sent);
    cl_mem image = new_image(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, rgba8, WIDTH, HEIGHT, sent);
    size_t region[3] = {WIDTH, HEIGHT, 1};
    CHECK(clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, region, 0, 0, received, 0, NULL,
                             NULL));
    CHECK(clReleaseMemObject(image));

    cl_mem buffer = new_buffer(21);
    cl_kernel kernel = build_kernel("scale", "kernel void scale(global int *data, float by) {\n"
                                             "    data[get_global_id(0)] *= by;\n"
                                             "}\n");
    set_mem_arg(kernel, 0, buffer);
    CHECK(clSetKernelArg(kernel, 1, sizeof(cl_float), &(cl_float){2}));
    launch(queue, kernel, NULL);
    cl_int *values =
        CREATE(clEnqueueMapBuffer, queue, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL);
    require_all(values, 42);
    CHECK(clEnqueueUnmapMemObject(queue, buffer, values, 0, NULL, NULL));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
}

static void volume(void) {
    enum { SIDE = 64, PADDED = SIDE + 8, DEPTH = 4 };
    static cl_uint sent[DEPTH * PADDED * SIDE], received[DEPTH * SIDE * SIDE];
    for (cl_uint at = 0; at < DEPTH * PADDED * SIDE; at++)
        sent[at] = at * 2654435761u;
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE3D, SIDE, SIDE, DEPTH, .image_row_pitch = SIDE * 4,
                          .image_slice_pitch = PADDED * SIDE * 4};
    cl_mem image = CREATE(clCreateImage, context, CL_MEM_USE_HOST_PTR, &rgba8, &desc, sent);
    CHECK(clEnqueueReadImage(queue, image, CL_TRUE, zero_origin, (size_t[]){SIDE, SIDE, DEPTH}, 0,
                             0, received, 0, NULL, NULL));
    CHECK(clReleaseMemObject(image));
}

static void markup(void) {
#define MARKUP "</pre><img id=injected src=x><script>document.title=1</script>"
    const char *source = "kernel void k(void) {}\n#error " MARKUP "\n";
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    REQUIRE(!clCreateKernel(program, MARKUP, NULL), "there is such a kernel");
    CHECK(clReleaseProgram(program));
}

static void await_file(const char *name) {
    printf("waiting for %s\n", name);
    fflush(stdout);
    while (access(name, F_OK) != 0)
        sleep_ms(10);
}

static void live(void) {
    cl_mem buffer = new_buffer(1);
    await_file("go");
    CHECK(clReleaseMemObject(buffer));
    clReleaseMemObject(buffer);
    await_file("end");
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "picture volume markup live");
    set_up();
    mode_is("picture") ? picture() : mode_is("volume") ? volume() : mode_is("markup") ? markup() : live();
    tear_down();
}
