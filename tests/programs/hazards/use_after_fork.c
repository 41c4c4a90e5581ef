// case: inherited | args=inherited | finds=warning:use-after-fork
//   | says=clCreateBuffer is the child's first call
// case: legal | args=legal | absent=use-after-fork

/* A forked child uses its parent's driver, or starts its own. It enqueues nothing, because an
 * inherited driver has lost its threads. */
#include "../common.h"

#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    read_mode(argc, argv, "inherited legal");
    if (mode_is("inherited"))
        set_up();
    pid_t child = fork();
    REQUIRE(child >= 0, "cannot fork");
    if (mode_is("legal"))
        set_up();

    if (child == 0) {
        release_mem(CREATE(clCreateBuffer, context, CL_MEM_READ_WRITE, BYTES, NULL));
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0, "the child failed");
    tear_down();
}
