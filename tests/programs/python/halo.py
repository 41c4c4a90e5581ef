"""A stencil that reads past its last element."""

import numpy as np
import pyopencl as cl

SOURCE = """kernel void pairs(global const float *in, global float *out) {
    int i = get_global_id(0);
    out[i] = in[i] + in[i + 1];
}"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
values = np.ones(1000, np.float32)
source = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
target = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, values.nbytes)
cl.Program(context, SOURCE).build().pairs(queue, values.shape, None, source, target)
cl.enqueue_copy(queue, values, target)
print("sum:", values[:-1].sum())
