python: functions.py
compile-only: true
files: raw.bin
expect: good
