// case: rusticl | env=OCL_ICD_VENDORS=libRusticlOpenCL.so.1 | env=RUSTICL_ENABLE=llvmpipe
//   | absent=use-after-release,leak | dumps=CL_LINK_PROGRAM_FAILURE, program#
// case: guarded | env=OCL_ICD_VENDORS=libRusticlOpenCL.so.1 | env=RUSTICL_ENABLE=llvmpipe
//   | options=--fix guard-handles | absent=use-after-release

/* A link that fails gives a program all the same, for its log. That program may well have the
 * address of one that was just released. */
#include "../common.h"

int main(void) {
    set_up();
    const char *source = "int absent(void); kernel void k(global int *a) { *a = absent(); }";
    cl_program part = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clCompileProgram(part, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    for (int round = 0; round < 3; round++) {
        CHECK(clReleaseProgram(CREATE(clCreateProgramWithSource, context, 1, &source, NULL)));
        cl_int error;
        cl_program linked = clLinkProgram(context, 0, NULL, "", 1, &part, NULL, NULL, &error);
        EXPECT(CL_LINK_PROGRAM_FAILURE, error);
        REQUIRE(linked, "this driver gives no program");
        size_t size;
        CHECK(clGetProgramBuildInfo(linked, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size));
        CHECK(clReleaseProgram(linked));
    }
    CHECK(clReleaseProgram(part));
    tear_down();
}
