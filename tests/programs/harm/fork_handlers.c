/* A forked child forks again, and makes its first call in a handler of that fork. The handler is
 * older than cltap's, so it runs while cltap is ready for the fork. */
#include "steps.h"

#include <sys/wait.h>
#include <unistd.h>

static void ask(void) {
    cl_device_type type;
    CHECK(clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL));
}

static void fork_and_wait(int generations) {
    if (generations == 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        alarm(100);
        fork_and_wait(generations - 1);
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    REQUIRE(status == 0, "a child has status %#x", status);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "prepare parent");
    pthread_atfork(mode_is("prepare") ? ask : NULL, mode_is("parent") ? ask : NULL, NULL);
    find_device();
    fork_and_wait(2);
    puts("done");
}
