"""Runs OpenCV's 5x5 median filter over a frame of 1080p a few times."""

import cv2
import numpy as np

assert cv2.ocl.useOpenCL(), "OpenCV found no OpenCL device"
rows, columns = np.indices((1080, 1920))
picture = cv2.UMat(((rows % 8) * 31 ^ (columns % 16) * 17).astype(np.uint8))
filtered = cv2.UMat(np.zeros((1080, 1920), np.uint8))
for _ in range(5):
    cv2.medianBlur(picture, 5, filtered)
filtered.get()
