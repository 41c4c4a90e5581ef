/* A handler for SIGSEGV that the system removes as it begins, as LLVM's is. It puts no other back,
 * so the fault recurs with none: what a second thread meets that faults at the same moment. */
#include "../quirk.h"

#include <signal.h>

static void ignore(int signal) {
    (void)signal;
}

void add_one_shot_handler(void) {
    struct sigaction action = {.sa_handler = ignore, .sa_flags = SA_RESETHAND};
    if (has_bug(ONE_SHOT_HANDLER))
        sigaction(SIGSEGV, &action, NULL);
}
