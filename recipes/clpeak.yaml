version: 1
name: clpeak
about: The benchmark clpeak, on one installed driver
vars:
  ICD: /etc/OpenCL/vendors/pocl.icd      # the driver's .icd file, or its library
  CMAKE_FLAGS: ""
source:
  repo: https://github.com/krrishnarraj/clpeak.git
  paths: [src, include, CMakeLists.txt]
build:
  requires: [cmake, ninja, cc, c++]
  debian:
    suite: bookworm
    packages: [cmake, ninja-build, g++, ocl-icd-opencl-dev, opencl-clhpp-headers]
  steps:
    - >-
      test -f "$BUILD_DIR/build.ninja" ||
      cmake -S . -B "$BUILD_DIR" -G Ninja -DCMAKE_BUILD_TYPE=Release $CMAKE_FLAGS
    - ninja -C "$BUILD_DIR" -j "$JOBS" clpeak
    # Where `install` puts the program has changed over the years.
    - install -D "$(find "$BUILD_DIR" -type f -name clpeak | head -n 1)" "$PREFIX/bin/clpeak"
driver:
  icd: $ICD
probes:
  # clpeak exits 0 when a kernel does not compile, so a run passes only if it prints its figures.
  compute:
    command: '"$PREFIX/bin/clpeak" --compute-sp'
    must-print: 'float16 *: [0-9.]+'
  bandwidth:
    command: '"$PREFIX/bin/clpeak" --global-bandwidth'
    metric: {pattern: 'float4 *: ([0-9.]+)', better: higher}
