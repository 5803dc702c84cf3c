version: 1
name: pocl
about: PoCL's CPU driver, built from source
vars:
  LLVM_CONFIG: llvm-config-15    # PoCL 6.0 takes LLVM 14 to 18, and 7.1 takes 17 to 21
  BUILD_TYPE: Release
  CMAKE_FLAGS: ""                # such as -DLLC_HOST_CPU=haswell, for a CPU newer than the LLVM
source:
  repo: https://github.com/pocl/pocl.git
  paths: [lib, include, cmake, CMakeLists.txt]
build:
  requires: [cmake, ninja, pkg-config, cc, c++, $LLVM_CONFIG]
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
driver:
  library: lib/libpocl.so*
probes:
  vector-add: vector-add
