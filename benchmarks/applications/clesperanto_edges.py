"""A pyclesperanto pipeline on a new random picture, with no check of its own."""

import numpy as np
import pyclesperanto as cle

picture = np.random.default_rng().random((200, 300), np.float32)
smooth = cle.gaussian_blur(cle.push(picture), sigma_x=2, sigma_y=2)
print(cle.pull(cle.maximum_filter(cle.sobel(smooth), radius_x=1, radius_y=1)).mean())
