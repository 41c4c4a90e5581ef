/* Builds its first argument as source, with its second as options. A third asks for a callback. */
#include "../common.h"

static void CL_CALLBACK built(cl_program program, void *nothing) {
    (void)program;
    (void)nothing;
}

int main(int argc, char **argv) {
    REQUIRE(argc > 2, "usage: failed_build SOURCE OPTIONS [callback]");
    set_up();
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, (const char **)&argv[1], NULL);
    CHECK(clBuildProgram(program, 1, &device, argv[2], argc > 3 ? built : NULL, NULL));
}
