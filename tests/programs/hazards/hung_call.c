// case: build | args=build | options=--stall 0.5 --on-stall kill | plain=hang
//   | finds=warning:stalled-command | says=has been in clBuildProgram for | says=options: -DWIDTH=4
//   | says=clCreateProgramWithSource made program#1 | says=the compiler waits for something
// case: loading | quirk=load-hangs | args=legal | options=--stall 0.5 --on-stall kill | plain=hang
//   | finds=warning:stalled-command | says=clGetPlatformIDs has the loader start the driver libquirk
//   | says=at find_device
// case: devices | quirk=devices-hang | args=legal | options=--stall 0.5 --on-stall kill
//   | plain=hang | finds=warning:stalled-command | says=likely the driver
// case: context | quirk=context-hangs | args=legal | options=--stall 0.5 --on-stall kill
//   | plain=hang | finds=warning:stalled-command | says=has been in clCreateContext for
//   | says=likely the driver; no command or other call is in its way
// case: release | quirk=release-hangs | args=release | options=--stall 0.5 --on-stall kill
//   | plain=hang | finds=warning:stalled-command | says=of mem#1 on queue#1 is pending
//   | says=likely the program; a release may wait for commands
// case: legal | args=legal | absent=stalled-command

/* A call that is no wait does not return. A header that is a named pipe holds up a compiler for as
 * long as nobody writes to it. In `callback`, the program itself takes long, inside a call. In `stops`,
 * it is stopped in a build, for longer than a call may take. */
#include "../common.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static void CL_CALLBACK dawdle(cl_program program, void *unused) {
    (void)program, (void)unused;
    sleep_ms(2000);
}

/* Another process stops this one once the compiler has opened the pipe, and later lets both go on. */
static void arrange_stop(void) {
    pid_t program = getpid();
    mkfifo("pipe.h", 0600);
    if (fork() != 0)
        return;
    int pipe = open("pipe.h", O_WRONLY);
    kill(program, SIGSTOP);
    close(creat("plain.h", 0600));
    rename("plain.h", "pipe.h");
    sleep_ms(2000);
    close(pipe);
    kill(program, SIGCONT);
    _exit(0);
}

static void build(bool includes_pipe) {
    char folder[4000], text[4200] = "";
    if (includes_pipe) {
        mkfifo("pipe.h", 0600);
        REQUIRE(getcwd(folder, sizeof folder), "no working folder");
        sprintf(text, "#include \"%s/pipe.h\"\n", folder);
    }
    const char *source = strcat(text, "kernel void nothing(void) {}");
    cl_program program = CREATE(clCreateProgramWithSource, context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "-DWIDTH=4", mode_is("callback") ? dawdle : NULL, NULL));
    CHECK(clReleaseProgram(program));
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "build release callback stops legal");
    if (mode_is("stops"))
        arrange_stop();
    set_up();
    if (mode_is("release")) {
        static cl_int values[N];
        cl_mem buffer = new_buffer(0);
        write_behind(new_gate(), buffer, values, NULL);
        CHECK(clReleaseMemObject(buffer));
    } else {
        build(mode_is("build") || mode_is("stops"));
    }
    tear_down();
}
