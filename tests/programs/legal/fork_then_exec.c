// case: legal | absent=use-after-fork

/* Starts itself again by fork and exec, and runs a shell command. Both copies use OpenCL. */
#include "../common.h"

#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    set_up();
    cl_mem buffer = new_buffer(6);
    require_buffer(buffer, 6);
    if (argc == 1) {
        pid_t child = fork();
        REQUIRE(child >= 0, "cannot fork");
        if (child == 0) {
            execlp(argv[0], argv[0], "child", (char *)NULL);
            _exit(127);
        }
        int status;
        REQUIRE(waitpid(child, &status, 0) == child && status == 0, "the child failed");
        REQUIRE(system("exit 0") == 0, "the shell failed");
        require_buffer(buffer, 6);
    }
    CHECK(clReleaseMemObject(buffer));
    tear_down();
}
