"""Runs silx's median filter on a picture and prints a digest of the result."""

import hashlib

import numpy as np
import pyopencl as cl
from silx.opencl.medfilt import MedianFilter2D

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
picture = np.random.default_rng(1).integers(0, 256, (24, 32), dtype=np.uint8)
filtered = MedianFilter2D(picture.shape, (3, 3), ctx=context).medfilt2d(picture)
print(hashlib.sha256(filtered.tobytes()).hexdigest())
