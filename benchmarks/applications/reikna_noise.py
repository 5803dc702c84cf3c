"""Take the spectra of new random rows, and of noise that reikna 0.9 makes on the device."""

import numpy as np
from reikna import cluda
from reikna.cbrng import CBRNG
from reikna.core import Type
from reikna.fft import FFT

api = cluda.ocl_api()
thread = api.Thread(api.get_platforms()[0].get_devices()[0])
shape = (8, 1024)
rows = thread.to_device(np.random.default_rng().normal(size=shape).astype(np.complex64))
transform = FFT(rows, axes=(1,)).compile(thread)
transform(rows, rows)
generator = CBRNG.normal_bm(Type(np.complex64, shape), 1, seed=1)
counters = thread.to_device(generator.create_counters())
noise = thread.empty_like(rows)
generator.compile(thread)(counters, noise)
transform(noise, noise)
print(np.abs(rows.get() + noise.get()).mean())
