"""Uses PyOpenCL's arrays, a kernel and a map, and prints a digest of each result."""

import hashlib

import numpy as np
import pyopencl as cl
import pyopencl.array as arrays

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
values = arrays.to_device(queue, np.arange(4096, dtype=np.int32))
doubled = values + values
source = "kernel void square(global int *v) { v[get_global_id(0)] *= v[get_global_id(0)]; }"
cl.Program(context, source).build().square(queue, values.shape, None, values.data).wait()
for result in (doubled.get(), values.get(), values.map_to_host()):
    print(hashlib.sha256(result.tobytes()).hexdigest())
