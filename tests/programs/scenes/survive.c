// libs: -rdynamic

/* Makes numbered calls, and then ends, forks or misbehaves as its argument says. Each call is a
 * clSetKernelArg whose value counts up, so a test can tell that none is lost. */
#include "../common.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static cl_kernel kernel;
static cl_program program;

static void count(cl_kernel on, cl_int first, cl_int calls) {
    for (cl_int value = first; value < first + calls; value++)
        CHECK(clSetKernelArg(on, 0, sizeof value, &value));
}

static void *count_on_own_kernel(void *calls) {
    cl_kernel own = CREATE(clCreateKernel, program, "take");
    count(own, 0, (cl_int)(intptr_t)calls);
    CHECK(clReleaseKernel(own));
    return NULL;
}

/* Stands in for a disk that fills up. */
static bool disk_is_small;
ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset) {
    if (disk_is_small && offset > 200000)
        return errno = ENOSPC, -1;
    return syscall(SYS_pwrite64, file, bytes, size, offset);
}

static sigjmp_buf escape;
static void jump_out(int signal) {
    siglongjmp(escape, signal);
}

static volatile sig_atomic_t interrupts;
static void on_interrupt(int signal) {
    interrupts += signal == SIGINT;
}

static void release_kernel(void) {
    CHECK(clReleaseKernel(kernel));
}

static void *wait_for(void *gate) {
    clWaitForEvents(1, &(cl_event){gate});
    return NULL;
}

static void ready(void) {
    puts("ready");
    fflush(stdout);
}

int main(int argc, char **argv) {
    read_mode(argc, argv,
              "plain many segv kill fork exec system threads poll closes-files full-disk jumps "
              "interrupted exits-in-handler cancels hangs");
    set_up();
    kernel = build_kernel("take", "kernel void take(int value) {}");
    CHECK(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL));
    count(kernel, 0, 1000);

    if (mode_is("many") || mode_is("full-disk")) {
        disk_is_small = mode_is("full-disk");
        count(kernel, 1000, 199000);
    } else if (mode_is("segv")) {
        clSetKernelArg(kernel, 0, sizeof(cl_int), (void *)0x5000);
    } else if (mode_is("kill")) {
        cl_event gate = new_gate();
        ready();
        wait_for(gate);
    } else if (mode_is("hangs")) {
        wait_for(new_gate());
    } else if (mode_is("fork")) {
        pid_t child = fork();
        count(kernel, 1000, child ? 20000 : 30000);
        if (!child)
            _exit(0);
        waitpid(child, NULL, 0);
    } else if (mode_is("exec")) {
        execl(argv[0], argv[0], "plain", (char *)NULL);
    } else if (mode_is("system")) {
        setenv("SELF", argv[0], 1);
        REQUIRE(system("cd / && \"$SELF\" plain") == 0, "the child failed");
        count(kernel, 1000, 1000);
    } else if (mode_is("threads")) {
        pthread_t busy[4];
        for (int index = 0; index < 4; index++)
            busy[index] = start_thread(count_on_own_kernel, (void *)20000);
        for (int index = 0; index < 200; index++)
            run_on_thread(count_on_own_kernel, (void *)10);
        for (int index = 0; index < 4; index++)
            pthread_join(busy[index], NULL);
    } else if (mode_is("poll")) {
        cl_event gates[] = {new_gate(), new_gate()};
        for (int turn = 0; turn < 300000; turn++) {
            CHECK(clFlush(queue));
            status_of(gates[turn % 2]);
        }
    } else if (mode_is("closes-files")) {
        for (int file = 3; file < 1024; file++)
            close(file);
        FILE *own = fopen("own.txt", "w");
        for (int file = 4; file < 300; file++)
            dup2(fileno(own), file);
        REQUIRE(chdir("/") == 0, "no root");
        count(kernel, 1000, 99000);
    } else if (mode_is("jumps")) {
        signal(SIGSEGV, jump_out);
        if (!sigsetjmp(escape, 1))
            clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, 4, (void *)0x5000, NULL);
        count(kernel, 1000, 1000);
    } else if (mode_is("interrupted")) {
        signal(SIGINT, on_interrupt);
        ready();
        while (!interrupts)
            sleep_ms(1);
        return 40 + interrupts;
    } else if (mode_is("exits-in-handler")) {
        atexit(release_kernel);
        signal(SIGSEGV, exit);
        clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, 4, (void *)0x5000, NULL);
    } else if (mode_is("cancels")) {
        pthread_t waiter = start_thread(wait_for, new_gate());
        sleep_ms(100);
        pthread_cancel(waiter);
        sleep_ms(100);
        count(kernel, 1000, 1000);
        _exit(0);
    }
    puts("done");
}
