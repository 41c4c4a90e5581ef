"""Prints the nanoseconds that a tiny launch with three arguments takes.

With `held`, the launches wait behind an event, and only this thread's time in making them counts.
"""

import sys
import time

import numpy as np
import pyopencl as cl

BATCHES, LAUNCHES = 100, 200

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = """kernel void add(global int *sum, global const int *a, global const int *b) {
    sum[get_global_id(0)] = a[get_global_id(0)] + b[get_global_id(0)];
}"""
add = cl.Program(context, source).build().add
flags = cl.mem_flags.COPY_HOST_PTR
buffers = [cl.Buffer(context, flags, hostbuf=np.zeros(16, np.int32)) for _ in range(3)]


def launch():
    for _ in range(LAUNCHES):
        add(queue, (16,), None, *buffers)


def running():
    start = time.perf_counter_ns()
    launch()
    queue.finish()
    return time.perf_counter_ns() - start


def held():
    gate = cl.UserEvent(context)
    cl.enqueue_marker(queue, wait_for=[gate])
    start = time.thread_time_ns()
    launch()
    spent = time.thread_time_ns() - start
    gate.set_status(cl.command_execution_status.COMPLETE)
    queue.finish()
    return spent


batch = {"running": running, "held": held}[sys.argv[1]]
print(sorted(batch() for _ in range(BATCHES))[BATCHES // 4] / LAUNCHES)
