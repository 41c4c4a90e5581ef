// libs: -rdynamic

/* Gets in the way of its own trace, `t.cltap`, while it makes numbered calls.
 *
 * It stands in for functions of the C library that cltap calls, to act at the worst moment. */
#include "steps.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { CALLS = 30000 };

static Work work;
static atomic_bool is_armed, is_writing, has_forked;
static int own_file, takeovers;

static void *count(void *unused) {
    for (cl_int value = 0; value < CALLS; value++)
        CHECK(clSetKernelArg(work.kernel, 1, sizeof value, &value));
    return unused;
}

static void take_over(int descriptor) {
    takeovers += dup2(own_file, descriptor) == descriptor;
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset) {
    if (is_armed && mode_is("fork")) {
        is_writing = true;
        await_flag(&has_forked);
    }
    if (is_armed && (mode_is("takes-at-write") || (mode_is("takes-at-map") && takeovers)))
        take_over(file);
    return syscall(SYS_pwrite64, file, bytes, size, offset);
}

void *mmap64(void *place, size_t size, int rights, int flags, int file, off64_t offset) {
    static int maps;
    if (is_armed && mode_is("takes-at-map") && file >= 0 && maps++ % 3 == 0)
        take_over(file);
    return (void *)syscall(SYS_mmap, place, size, rights, flags, file, offset);
}

int fstatfs64(int file, struct statfs64 *about) {
    int result = syscall(SYS_fstatfs, file, about);
    if (getenv("COPY_ON_WRITE")) {
        about->f_type = BTRFS_SUPER_MAGIC;
        about->f_bavail = is_armed ? 10 : 1000000;
    }
    return result;
}

static rlim_t open_file_limit(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

/* The child makes calls of its own, and then outlives the run. */
static void fork_during_write(void) {
    pthread_t writer = start_thread(count, NULL);
    await_flag(&is_writing);
    if (fork() == 0) {
        is_armed = false;
        count(NULL);
        close(creat("child-is-done", 0600));
        pause();
    }
    has_forked = true;
    pthread_join(writer, NULL);
    while (access("child-is-done", F_OK) != 0)
        sleep_ms(1);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "plain takes-at-write takes-at-map fork truncates");
    rlim_t limit = open_file_limit();
    find_device();
    step_create(&work);
    step_build(&work);
    REQUIRE(open_file_limit() == limit, "the limit on open files has changed");
    own_file = open("own.txt", O_RDWR);
    is_armed = true;
    if (mode_is("truncates")) {
        sleep_ms(atoi(argv[3]));
        REQUIRE(truncate("t.cltap", atoi(argv[2])) == 0, "there is no trace");
    }
    if (mode_is("fork"))
        fork_during_write();
    else
        count(NULL);
    printf("done, with %s\n", takeovers ? "takeovers" : "no takeover");
}
