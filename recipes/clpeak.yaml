version: 1
name: clpeak
about: The benchmark clpeak, on one installed driver
vars:
  ICD: /etc/OpenCL/vendors/pocl.icd      # the driver's .icd file, or its library
  CMAKE_FLAGS: ""
  # The program's flags, which the eras below keep up with.
  COMPUTE: --compute-sp
  BANDWIDTH: --global-bandwidth
  BACK_END: ""
source:
  repo: https://github.com/krrishnarraj/clpeak.git
  paths: [src, include, CMakeLists.txt]
  submodules: false                      # they are for Android and for other back ends
build:
  bounds: {LEAST_CMAKE: 2.6}
  requires: ['cmake>=$LEAST_CMAKE', ninja, cc, c++]
  machine-check: echo '#include <CL/opencl.hpp>' | c++ -E -x c++ - > /dev/null
  # Not a root, in which the machine's driver would not be there.
  toolchains:
    - tool: cmake
      versions: [3.31]
      conda: [cmake $TOOL_VERSION.*, ninja, gxx 12.*, ocl-icd, opencl-headers, clhpp]
  env: {CXXFLAGS: -idirafter $RECIPE_DIR/clpeak}
  files: [clpeak]
  steps:
    - sh "$RECIPE_DIR/clpeak/set-up"
    - ninja -C "$BUILD_DIR" -j "$JOBS" clpeak
    # Where `install` puts the program has changed over the years.
    - install -D "$(find "$BUILD_DIR" -type f -name clpeak | head -n 1)" "$PREFIX/bin/clpeak"
  eras:
    - when:
        contains:
          CMakeLists.txt: '(?i)cmake_minimum_required *\( *VERSION (?P<LEAST_CMAKE>\d+\.\d+)'
    # Version 2 renamed the tests' flags, and later moved the file that has them.
    - when: {contains: {src/options.cpp: single-precision-compute}}
      vars: &renamed {COMPUTE: --single-precision-compute, BANDWIDTH: --global-memory-bandwidth}
    - when: {contains: {src/common/options.cpp: single-precision-compute}}
      vars: *renamed
    - {when: {contains: {src/options.cpp: '--opencl\b(?!-)'}}, vars: {BACK_END: --opencl}}
    - {when: {contains: {src/common/options.cpp: '--opencl\b(?!-)'}}, vars: {BACK_END: --opencl}}
driver:
  icd: $ICD
probes:
  # clpeak exits 0 when a kernel does not compile, so a run passes only if it prints its figures.
  compute:
    command: '"$PREFIX/bin/clpeak" $BACK_END $COMPUTE'
    must-print: 'float16 *: [0-9.]+'
  bandwidth:
    command: '"$PREFIX/bin/clpeak" $BACK_END $BANDWIDTH'
    metric: {pattern: 'float4 *: ([0-9.]+)', better: higher}
