// case: build-options | options=--fix build-options | plain=1 | traced=0
//   | toml=[[build-options]]\nadd = "-DRIGHT=1"\nremove = ["-DWRONG"]\n[[build-options]]\ncontains = "absent"\nadd = "-DWRONG"
// case: replace-source | options=--fix replace-source | plain=1 | traced=0
//   | toml=[[replace-source]]\ncontains = "get_local_size(0)"\nwith = "8"
// case: local-size | options=--fix local-size | plain=1 | traced=0
//   | toml=[[local-size]]\nkernel = "other"\nsize = 2\n[[local-size]]\nkernel = "ans*"\nsize = [8]
// case: unfit-size | options=--fix local-size | plain=1 | toml=[local-size]\nsize = 7
//   | says=the size does not suit a launch of answer | says=element 0 is 4
// case: no-section | options=--fix local-size | plain=1
//   | says=local-size does nothing without a [local-size] section
// case: no-file | options=--fix replace-source | plain=1 | says=cannot read
//   | toml=[replace-source]\ncontains = "answer"\nfile = "missing.cl"

/* Wants 8 from a kernel that gives it only with other options, source or work-groups. */
#include "../common.h"

static const char *const parts[] = {"kernel void answer(global int *data) {\n"
                                    "#if RIGHT && !defined WRONG\n"
                                    "    data[get_global_id(0)] = 8;\n"
                                    "#else\n"
                                    "    data[get_global_id(0)] = get_local_",
                                    "size(0);\n#endif\n}this is cut off"};

int main(void) {
    set_up();
    const size_t lengths[] = {0, strcspn(parts[1], "}") + 1};
    cl_program program = CREATE(clCreateProgramWithSource, context, 2, (const char **)parts, lengths);
    CHECK(clBuildProgram(program, 1, &device, "-w -DWRONG", NULL, NULL));
    cl_kernel kernel = CREATE(clCreateKernel, program, "answer");
    cl_mem buffer = new_buffer(0);
    set_mem_arg(kernel, 0, buffer);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){N}, &(size_t){4}, 0, NULL, NULL));
    require_buffer(buffer, 8);

    char text[512];
    CHECK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, sizeof text, text, NULL));
    REQUIRE(strcmp(text, "-w -DWRONG") == 0, "the options are %s", text);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_SOURCE, sizeof text, text, NULL));
    REQUIRE(strstr(text, "get_local_size(0)"), "the source is %s", text);
    tear_down();
}
