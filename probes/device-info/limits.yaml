version: 1
about: The advertised limits alone. It runs no kernel, so it suits a driver that hangs on one
python: device_info.py:limits
