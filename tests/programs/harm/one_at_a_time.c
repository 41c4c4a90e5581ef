// libs: -rdynamic

/* Two threads launch and wait, and the program fails if both are ever inside the inline driver. */
#include "steps.h"

#include <unistd.h>

void on_driver_call(const char *function) {
    static atomic_int inside;
    if (inside++) {
        fprintf(stderr, "a second thread has entered the driver, by %s\n", function);
        _exit(1);
    }
    usleep(200);
    inside--;
}

static void *launch_and_wait(void *work) {
    for (int round = 0; round < 20; round++) {
        launch(((Work *)work)->queue, ((Work *)work)->kernel, NULL);
        step_wait(work);
    }
    return NULL;
}

int main(void) {
    static Work works[2];
    find_device();
    for (int index = 0; index < 2; index++) {
        step_create(&works[index]);
        step_build(&works[index]);
        step_launch(&works[index]);
    }
    pthread_t other = start_thread(launch_and_wait, &works[0]);
    launch_and_wait(&works[1]);
    pthread_join(other, NULL);
    step_release(&works[0]);
    step_release(&works[1]);
    puts("done");
}
