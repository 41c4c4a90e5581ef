"""Multiplies two matrices with CLBlast a few times. Its own tests use only tiny ones."""

from ctypes import CDLL, byref, c_float, c_size_t, c_void_p

import numpy as np
import pyopencl as cl

SIDE = 384
ROW_MAJOR, NOT_TRANSPOSED = 101, 111

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
values = (np.arange(SIDE * SIDE) % 7).astype(np.float32)
flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
buffers = [cl.Buffer(context, flags, hostbuf=values) for _ in range(3)]
side = c_size_t(SIDE)
a, b, c = [(c_void_p(buffer.int_ptr), c_size_t(0), side) for buffer in buffers]
layout = (ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, side, side, side)
gemm = CDLL("libclblast.so.1").CLBlastSgemm
for _ in range(5):
    status = gemm(*layout, c_float(1), *a, *b, c_float(0), *c, byref(c_void_p(queue.int_ptr)), None)
    assert status == 0, f"CLBlastSgemm returned {status}"
cl.enqueue_copy(queue, values, buffers[2])
