version: 1
python: argument_count.py
