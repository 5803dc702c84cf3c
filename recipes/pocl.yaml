version: 1
name: pocl
about: PoCL's CPU driver, built from source
vars:
  LLVM_CONFIG: ""                # by default the newest that the commit takes
  BUILD_TYPE: Release
  CMAKE_FLAGS: ""                # such as -DLLC_HOST_CPU=haswell, for a CPU newer than the LLVM
  ROOT: ""
source:
  repo: https://github.com/pocl/pocl.git
  paths: [lib, include, cmake, CMakeLists.txt]
build:
  root: $ROOT
  tools: {LLVM_CONFIG: 'llvm-config>=17'}
  requires: [cmake, ninja, pkg-config, cc, c++]
  debian:
    suite: trixie
    packages: [cmake, ninja-build, pkg-config, g++, ccache, llvm-19-dev, clang-19, libclang-19-dev,
               libclang-cpp19-dev, libhwloc-dev, ocl-icd-opencl-dev, ocl-icd-dev, zlib1g-dev]
  files: [pocl]
  steps:
    # Ninja runs CMake again by itself when it has to.
    # Link-time optimisation would be nearly all of a one-file rebuild, and without git PoCL does
    # not stamp the commit into a header that every file includes.
    - >-
      test -f "$BUILD_DIR/build.ninja" ||
      cmake -S . -B "$BUILD_DIR" -G Ninja
      -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_INSTALL_LIBDIR=lib
      -DPOCL_INSTALL_ICD_VENDORDIR="$PREFIX/etc/OpenCL/vendors"
      -DCMAKE_BUILD_TYPE="$BUILD_TYPE" -DWITH_LLVM_CONFIG="$(command -v "$LLVM_CONFIG")"
      -DENABLE_ICD=ON -DENABLE_IPO=OFF -DGIT_CMD=OFF
      -DENABLE_TESTS=OFF -DENABLE_EXAMPLES=OFF -DENABLE_POCLCC=OFF -DINSTALL_OPENCL_HEADERS=OFF
      -DCMAKE_PROJECT_INCLUDE="$RECIPE_DIR/pocl/cache-bitcode.cmake"
      $CMAKE_FLAGS
    - ninja -C "$BUILD_DIR" -j "$JOBS" install
  eras:
    - when: {contains: {CMakeLists.txt: 'set\(MAJOR_VERSION 7\)\s+set\(MINOR_VERSION 1\)'}}
      tools: {LLVM_CONFIG: 'llvm-config>=17,<=21'}
    - when: {contains: {CMakeLists.txt: 'set\(MAJOR_VERSION 7\)\s+set\(MINOR_VERSION 0\)'}}
      tools: {LLVM_CONFIG: 'llvm-config>=14,<=20'}
    - when: {contains: {CMakeLists.txt: 'set\(MAJOR_VERSION [0-6]\)'}}
      tools: {LLVM_CONFIG: 'llvm-config>=14,<=18'}
      debian:
        suite: bookworm
        packages: [cmake, ninja-build, pkg-config, g++, ccache, llvm-15-dev, clang-15,
                   libclang-15-dev, libclang-cpp15-dev, libhwloc-dev, ocl-icd-opencl-dev,
                   ocl-icd-dev, zlib1g-dev]
    - when: {contains: {CMakeLists.txt: 'set\(MAJOR_VERSION 5\)'}}
      tools: {LLVM_CONFIG: 'llvm-config>=10,<=17'}
    - when: {contains: {CMakeLists.txt: 'set\(MAJOR_VERSION 4\)'}}
      tools: {LLVM_CONFIG: 'llvm-config>=10,<=16'}
    - when: {contains: {CMakeLists.txt: 'set\(MAJOR_VERSION [0-3]\)'}}
      tools: {LLVM_CONFIG: 'llvm-config>=6,<=15'}
driver:
  library: lib/libpocl.so*
  ir:
    - stage: LLVM IR of the whole work-group, before code generation
      env: {POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES: "1"}
      files: cache/**/parallel.bc
      convert: '"$("$LLVM_CONFIG" --bindir)/llvm-dis" -o - "$1"'
  workarounds:
    no vectorised work-item loops: {POCL_WORK_GROUP_METHOD: loops}
    no specialised work-groups: {POCL_WORK_GROUP_SPECIALIZATION: "0"}
    the single-threaded device: {POCL_DEVICES: basic}
probes:
  vector-add: vector-add
