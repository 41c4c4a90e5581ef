"""Runs a few of OpenCV's OpenCL paths and prints a digest of each result."""

import hashlib

import cv2
import numpy as np

assert cv2.ocl.useOpenCL(), "OpenCV found no OpenCL device"
picture = cv2.UMat(np.random.default_rng(1).integers(0, 256, (120, 161, 3), dtype=np.uint8))
gray = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
for result in (gray, cv2.GaussianBlur(gray, (5, 5), 1.2), cv2.add(gray, gray)):
    print(hashlib.sha256(result.get().tobytes()).hexdigest())
