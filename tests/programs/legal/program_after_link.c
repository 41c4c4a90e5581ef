// case: legal | dumps=clReleaseProgram(program#3) | dumps=clReleaseProgram(program#10)

/* A link's callback shows its program before the link returns. Later programs may get that one's
 * address, and are other programs all the same. */
#include "../common.h"

static atomic_bool is_linked;

static void CL_CALLBACK linked(cl_program program, void *user_data) {
    (void)program, (void)user_data;
    is_linked = true;
}

int main(void) {
    set_up();
    const char *source = "kernel void k(global int *a) { *a = 1; }";
    cl_program part = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clCompileProgram(part, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    cl_program whole = CREATE(clLinkProgram, context, 0, NULL, "", 1, &part, linked, NULL);
    await_flag(&is_linked);
    CHECK(clReleaseProgram(whole));

    cl_program later[8];
    for (int i = 0; i < 8; i++)
        later[i] = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    for (int i = 0; i < 8; i++)
        CHECK(clReleaseProgram(later[i]));
    CHECK(clReleaseProgram(part));
    tear_down();
}
