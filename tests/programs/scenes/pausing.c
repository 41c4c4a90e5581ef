/* Uses a released buffer three times. After the first, it waits for a file named `go`. */
#include "../common.h"
#include <unistd.h>

int main(void) {
    set_up();
    cl_mem buffer = new_buffer(0);
    CHECK(clReleaseMemObject(buffer));
    for (int i = 0; i < 3; i++) {
        size_t size;
        /* Equal queries would be folded. */
        clGetMemObjectInfo(buffer, CL_MEM_TYPE + i, sizeof size, &size, NULL);
        while (access("go", F_OK) != 0)
            sleep_ms(5);
    }
    tear_down();
}
