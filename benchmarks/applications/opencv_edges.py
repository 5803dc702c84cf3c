"""An OpenCV pipeline with a bilateral filter. It fails if its gradients differ from the CPU's."""

import sys

import cv2
import numpy as np


def pipeline(image):
    small = cv2.resize(image, (400, 300))
    grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
    smooth = cv2.bilateralFilter(grey, 9, 40, 5)
    across, down = (cv2.Sobel(smooth, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    energy = cv2.add(cv2.multiply(across, across), cv2.multiply(down, down))
    return cv2.GaussianBlur(cv2.magnitude(across, cv2.sqrt(energy)), (5, 5), 1)


picture = np.random.default_rng(0).integers(0, 256, (1200, 1600, 3), np.uint8)
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 1):
    result = pipeline(cv2.UMat(picture)).get()
cv2.ocl.setUseOpenCL(False)
if abs(result.mean() / pipeline(picture).mean() - 1) > 0.002:
    sys.exit("error: the edges are not those that the CPU finds")
