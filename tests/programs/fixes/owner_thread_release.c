// case: counted | quirk=cross-thread-crash | args=counted | options=--fix owner-thread-release
//   | plain=crash | traced=0
// case: owner-gone | quirk=cross-thread-crash | args=owner-gone | plain=crash | traced=0
//   | options=--fix owner-thread-release | says=never released 1 shared surface
// case: race | quirk= | args=race | options=--fix owner-thread-release

/* A surface's last release is on another thread. The owner's next call, of any kind, must make it. */
#include "../dx9.h"

#include <sched.h>

enum { ROUNDS = 1000 };

static struct surface surface;
static cl_mem image;
static atomic_bool destroyed;

static void CL_CALLBACK on_destroyed(cl_mem mem, void *unused) {
    (void)mem, (void)unused;
    destroyed = true;
}

static void *wrap(void *unused) {
    image = wrap_surface(&surface);
    return unused;
}

static atomic_int round_begun, round_done;

static void *release_each_round(void *unused) {
    for (int round = 1; round <= ROUNDS; round++) {
        while (round_begun != round)
            sched_yield();
        release_mem(image);
        round_done = round;
    }
    return unused;
}

/* Two threads each release a reference at the same time. */
static void race(void) {
    pthread_t other = start_thread(release_each_round, NULL);
    for (int round = 1; round <= ROUNDS; round++) {
        wrap(NULL);
        destroyed = false;
        CHECK(clSetMemObjectDestructorCallback(image, on_destroyed, NULL));
        CHECK(clRetainMemObject(image));
        round_begun = round;
        for (volatile int pause = round % 300; pause > 0; pause--)
            ;
        release_mem(image);
        while (round_done != round)
            sched_yield();
        CHECK(clFinish(queue));
        REQUIRE(destroyed, "the image is still there");
    }
    pthread_join(other, NULL);
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "counted owner-gone race");
    set_up_dx9();
    surface = new_surface(SURFACE_A8B8G8R8, 8, 8);
    if (mode_is("race")) {
        race();
        return 0;
    }
    if (mode_is("owner-gone")) {
        run_on_thread(wrap, NULL);
        release_mem(image);
        return 0;
    }
    wrap(NULL);
    CHECK(clSetMemObjectDestructorCallback(image, on_destroyed, NULL));
    CHECK(clRetainMemObject(image));
    cl_uint count;
    CHECK(clGetMemObjectInfo(image, CL_MEM_REFERENCE_COUNT, sizeof count, &count, NULL));
    REQUIRE(count == 2, "the image has %u references", count);
    run_on_thread(release_mem, image);
    run_on_thread(release_mem, image);
    CHECK(clFlush(queue));
    REQUIRE(destroyed, "the image is still there");
}
