version: 1
name: intel-cpu
about: Intel's closed CPU runtime, from PyPI; each release is nearly 1 GB installed
vars:
  PYTHON: python3
source:
  releases: [2023.2.0, 2024.2.1, 2025.1.1, 2026.2.1]
build:
  requires: [$PYTHON]
  steps:
    # Later runtimes cannot load without the compiler's libraries, and do not depend on them.
    - >-
      "$PYTHON" -m pip install --quiet --ignore-installed --no-warn-script-location
      --prefix "$PREFIX" "intel-opencl-rt==$VERSION" "intel-cmplr-lib-rt==$VERSION"
driver:
  library: lib/libintelocl.so
probes:
  vector-add: vector-add
