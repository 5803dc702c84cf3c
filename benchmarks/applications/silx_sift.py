"""Find the key points of a made-up picture with silx's SIFT."""

import numpy as np
import pyopencl as cl
from scipy.ndimage import gaussian_filter
from silx.opencl.sift import SiftPlan

picture = gaussian_filter(np.random.default_rng(1).random((512, 512)), 3).astype(np.float32)
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
print(len(SiftPlan(template=picture, ctx=context).keypoints(picture)), "key points")
