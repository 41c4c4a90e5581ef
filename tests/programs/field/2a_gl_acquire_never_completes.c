// libs: -lEGL -lGL
// case: hangs-block | quirk=acquire-hangs | args=block | options=--stall 0.5 --on-stall kill
//   | plain=hang | finds=error:acquire-never-completes
// case: hangs-poll | quirk=acquire-hangs | args=poll | options=--stall 0.5 --on-stall kill
//   | plain=hang | finds=error:acquire-never-completes | says=cause: likely the driver; it accepted
// case: hangs-exit | quirk=acquire-hangs | args=exit | plain=1
//   | finds=error:acquire-never-completes | says=cause: likely the driver; it accepted
// case: hangs-chained | quirk=acquire-hangs | args=chained | options=--stall 0.5 --on-stall kill
//   | plain=hang | finds=error:acquire-never-completes | says=cause: likely the driver; it accepted
// case: fails-block | quirk=acquire-fails | args=block | plain=1
//   | finds=error:acquire-never-completes | says=cause: likely the driver; it accepted
// case: fails-poll | quirk=acquire-fails | args=poll | plain=1
//   | finds=error:acquire-never-completes
// case: fails-exit | quirk=acquire-fails | args=exit | plain=1
//   | finds=error:acquire-never-completes
// case: sound-block | quirk= | args=block | absent=acquire-never-completes
// case: sound-poll | quirk= | args=poll | absent=acquire-never-completes
// case: sound-exit | quirk= | args=exit | absent=acquire-never-completes
// case: fixed-block | quirk=acquire-hangs | args=block | options=--fix interop-copy
//   | plain=hang | traced=0
// case: fixed-poll | quirk=acquire-fails | args=poll | options=--fix interop-copy
//   | plain=1 | traced=0
// case: fixed-exit | quirk=acquire-hangs | args=exit | options=--fix interop-copy
//   | plain=1 | traced=0
// case: fixed-no-sharing | args=block | options=--fix interop-copy | plain=1 | traced=0
// case: stall-timeout-block | quirk=acquire-hangs | args=block | plain=hang | traced=1
//   | options=--stall 0.5 --fix stall-timeout | finds=error:acquire-never-completes
//   | says=clWaitForEvents(2, events) gave -14
// case: stall-timeout-poll | quirk=acquire-hangs | args=poll | plain=hang | traced=1
//   | options=--stall 0.5 --fix stall-timeout | finds=error:acquire-never-completes
//   | says=poll_event(*acquired) gave -5

/* A kernel draws a gradient into a GL rectangle texture, and every enqueue succeeds. */
#include "../gl.h"

/* Gives the frame a second, and more only while the driver gets on with it. */
static void give_up_if_stuck(cl_event acquired, cl_event released) {
    for (int tries = 0; tries < 10 && status_of(acquired) > CL_COMPLETE; tries++)
        sleep_ms(100);
    REQUIRE(status_of(acquired) == CL_COMPLETE,
            "the frame never started, so the texture is black");
    EXPECT(CL_COMPLETE, poll_event(released));
}

int main(int argc, char **argv) {
    read_mode(argc, argv, "block poll exit chained");
    open_gl();
    open_context(gl_properties);
    struct canvas canvas = new_canvas();

    cl_event events[2], *acquired = &events[0], *released = &events[1];
    if (mode_is("chained")) {
        /* One variable is both the wait list and the event. */
        CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, acquired));
        CHECK(clEnqueueAcquireGLObjects(queue, 1, &canvas.image, 1, acquired, acquired));
        CHECK(clWaitForEvents(1, acquired));
        return 0;
    }
    draw_gradient(&canvas, acquired, released);
    CHECK(clFlush(queue));
    if (mode_is("block")) {
        CHECK(clWaitForEvents(2, events));
    } else if (mode_is("poll")) {
        EXPECT(CL_COMPLETE, poll_event(*acquired));
        EXPECT(CL_COMPLETE, poll_event(*released));
    } else {
        give_up_if_stuck(*acquired, *released);
    }
    require_gradient(&canvas);

    CHECK(clReleaseEvent(*acquired));
    CHECK(clReleaseEvent(*released));
    release_canvas(&canvas);
    tear_down();
}
