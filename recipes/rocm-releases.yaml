version: 1
extends: debian
name: rocm-releases
about: AMD's releases of ROCm, from its apt repositories and its tarballs
vars:
  REPOSITORY: https://repo.radeon.com/rocm
  CODENAMES: jammy focal noble ubuntu    # the first of these that a release has is taken
  TARBALLS: https://stable.repo.amd.com/rocm/core/tarball
  FAMILY: gfx110X-all                    # a tarball is for one family of GPUs
  PACKAGE: rocm-opencl
  DRIVER: opt/rocm-private/lib/**/libamdocl64.so*
source:
  releases:
    command: '"$BISECT_DRIVER_PYTHON" -B "$RECIPE_DIR/debian/rocm_releases.py" list'
built-from: {recipe: rocm, tag: rocm-$VERSION}
build:
  steps:
    - '"$BISECT_DRIVER_PYTHON" -B "$RECIPE_DIR/debian/rocm_releases.py" unpack'
driver:
  gpu: amd
  absent-gpus: rocm
  env: {LD_LIBRARY_PATH: /opt/rocm-private/lib}
