/* Makes calls in handlers of a fork that are older than cltap's, and so run inside those. */
#include "../common.h"

#include <sys/wait.h>
#include <unistd.h>

static void finish(void) {
    CHECK(clFinish(queue));
}

int main(void) {
    pthread_atfork(finish, finish, finish);
    set_up();
    if (fork() == 0)
        _exit(0);
    int status;
    wait(&status);
    REQUIRE(status == 0, "the child has status %#x", status);
    tear_down();
    puts("done");
}
