"""Prints the nanoseconds that this thread spends on a tiny launch with three arguments.

Each batch waits behind an event, so the driver's threads add no noise, and no time either.
"""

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
times = []
for batch in range(BATCHES):
    gate = cl.UserEvent(context)
    cl.enqueue_marker(queue, wait_for=[gate])
    start = time.thread_time_ns()
    for launch in range(LAUNCHES):
        add(queue, (16,), None, *buffers)
    times.append(time.thread_time_ns() - start)
    gate.set_status(cl.command_execution_status.COMPLETE)
    queue.finish()
print(sorted(times)[BATCHES // 4] / LAUNCHES)
