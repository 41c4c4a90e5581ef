/* Prints a line for each signal that it gets, and ends after SIGRTMAX. It calls no OpenCL function.
 * With `leader`, it first makes itself the leader of a process group. With `parent`, it sends
 * SIGUSR1 to its parent and SIGUSR2 to its group. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "leader") == 0)
        setpgid(0, 0);
    alarm(200);
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGALRM);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (strcmp(mode, "parent") == 0) {
        kill(getppid(), SIGUSR1);
        kill(0, SIGUSR2);
    }
    puts("ready");
    for (int number = 0; number != SIGRTMAX;)
        if ((number = sigwaitinfo(&all, NULL)) > 0)
            printf("got %d.\n", number);
}
