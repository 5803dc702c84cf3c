version: 1
extends: debian
name: intel-releases
about: Intel's releases of compute-runtime for its GPUs, each with its own IGC and gmmlib
vars:
  LINE: current                  # or legacy, for Broadwell to Ice Lake from 24.35 on
  GITHUB: https://api.github.com
  PACKAGE: intel-opencl-icd
source:
  releases:
    command: '"$BISECT_DRIVER_PYTHON" -B "$RECIPE_DIR/debian/intel_releases.py" list'
built-from: {recipe: intel, tag: $VERSION}
build:
  steps:
    - '"$BISECT_DRIVER_PYTHON" -B "$RECIPE_DIR/debian/intel_releases.py" unpack'
driver:
  gpu: intel
  absent-gpus: intel
  env: {LD_LIBRARY_PATH: /usr/local/lib}    # Intel's IGC is there, and no ldconfig has seen it
