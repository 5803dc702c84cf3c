version: 1
about: Advertised limits are consistent; notes the fields, so that a report lists what changed
python: device_info.py
