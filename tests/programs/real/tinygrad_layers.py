"""Runs two layers of a network in tinygrad and prints a digest of the result."""

import hashlib

import numpy as np
from tinygrad import Tensor

random = np.random.default_rng(1)
inputs, hidden, last = (
    Tensor(random.standard_normal(shape, dtype=np.float32))
    for shape in ((8, 16), (16, 16), (16, 4))
)
scores = (inputs @ hidden).relu() @ last
print(hashlib.sha256(scores.numpy().tobytes()).hexdigest())
