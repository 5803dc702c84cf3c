"""Integrate a new random detector image along its rings with pyFAI, with error bars."""

import numpy as np
from pyFAI.detectors import Detector
from pyFAI.integrator.azimuthal import AzimuthalIntegrator

shape = (256, 256)
counts = np.random.default_rng().poisson(100, shape).astype(np.float32)
detector = Detector(1e-4, 1e-4, max_shape=shape)
rings = AzimuthalIntegrator(0.1, 0.01, 0.01, detector=detector, wavelength=1e-10)
method = ("bbox", "csr", "opencl", (0, 0))
print(rings.integrate1d(counts, 100, method=method, error_model="poisson").sigma.mean())
