/* One rank of an MPI job. Each launches its rank + 1 kernels.
 * Open MPI is opened at run time, so that the tests need neither its headers nor its compilers. */
#include "../common.h"
#include <dlfcn.h>

static void *mpi(const char *name) {
    void *library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
    void *symbol = library ? dlsym(library, name) : NULL;
    REQUIRE(symbol, "%s", dlerror());
    return symbol;
}

int main(int argc, char **argv) {
    int rank;
    void *world = mpi("ompi_mpi_comm_world");
    CHECK(((int (*)(int *, char ***))mpi("MPI_Init"))(&argc, &argv));
    CHECK(((int (*)(void *, int *))mpi("MPI_Comm_rank"))(world, &rank));
    set_up();
    cl_kernel kernel = build_increment();
    cl_mem buffer = new_buffer(0);
    set_mem_arg(kernel, 0, buffer);
    /* The ranks take turns, which a common time axis must show. */
    for (int turn = 0; turn < 4; turn++) {
        for (int i = 0; turn == rank && i <= rank; i++)
            launch(queue, kernel, NULL);
        CHECK(clFinish(queue));
        sleep_ms(20);
        CHECK(((int (*)(void *))mpi("MPI_Barrier"))(world));
    }
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(buffer));
    tear_down();
    CHECK(((int (*)(void))mpi("MPI_Finalize"))());
}
