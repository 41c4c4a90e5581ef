"""Runs one task in each of several workers, which the start method in argv[1] makes."""

import multiprocessing
import sys

WORKERS = 5


def task(size):
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    buffer, data = cl.Buffer(context, cl.mem_flags.READ_WRITE, size), bytearray(size)
    cl.enqueue_copy(queue, buffer, b"\x01" * size)
    cl.enqueue_copy(queue, data, buffer)
    return sum(data)


if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2, maxtasksperchild=1) as pool:
        print(sum(pool.map(task, [1000] * WORKERS, chunksize=1)))
