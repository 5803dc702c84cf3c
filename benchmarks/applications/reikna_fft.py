"""Transform 8 rows of 1,000 complex numbers with reikna 0.9, and compare it with NumPy's."""

import sys

import numpy as np
from reikna import cluda
from reikna.fft import FFT

random = np.random.default_rng(1)
rows = (random.normal(size=(8, 1000)) + 1j * random.normal(size=(8, 1000))).astype(np.complex64)
api = cluda.ocl_api()
thread = api.Thread(api.get_platforms()[0].get_devices()[0])
on_device = thread.to_device(rows)
FFT(rows, axes=(1,)).compile(thread)(on_device, on_device)
expected = np.fft.fft(rows, axis=1)
error = np.linalg.norm(on_device.get() - expected) / np.linalg.norm(expected)
print(f"the relative error is {error:.2g}")
sys.exit(0 if error < 1e-4 else 1)
