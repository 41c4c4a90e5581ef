"""Runs a typical chain of OpenCV's OpenCL filters over frames of 480p."""

import cv2
import numpy as np

assert cv2.ocl.useOpenCL(), "OpenCV found no OpenCL device"
picture = np.random.default_rng(1).integers(0, 256, (480, 640, 3), dtype=np.uint8)
for frame in range(200):
    gray = cv2.cvtColor(cv2.UMat(np.roll(picture, frame, 1)), cv2.COLOR_BGR2GRAY)
    small = cv2.resize(cv2.GaussianBlur(gray, (5, 5), 0), (320, 240))
    _, mask = cv2.threshold(cv2.absdiff(small, cv2.flip(small, 1)), 20, 255, cv2.THRESH_BINARY)
    cv2.dilate(mask, None).get()
