// case: briefly | says=exited with status 0

/* Exits while its files stay open a moment longer, as they do when `ps` is reading its memory. A
 * child from the bare system call, which no library hears of, holds them here. */
#include "../common.h"

#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...);

int main(void) {
    set_up();
    tear_down();
    if (syscall(SYS_fork) == 0) {
        sleep_ms(150);
        syscall(SYS_exit, 0);
    }
}
