"""Blurs and thresholds a picture in pyclesperanto and prints a digest of each result."""

import hashlib

import numpy as np
import pyclesperanto as cle

picture = cle.push(np.random.default_rng(1).random((48, 64), dtype=np.float32))
blurred = cle.gaussian_blur(picture, sigma_x=2, sigma_y=2)
for result in (blurred, cle.greater_constant(blurred, scalar=0.5)):
    print(hashlib.sha256(cle.pull(result).tobytes()).hexdigest())
