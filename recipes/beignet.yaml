version: 1
name: beignet
about: Beignet 1.0 to 1.3, for Intel's GPUs from Ivy Bridge to Kaby Lake
vars:
  BUILD_TYPE: RelWithDebInfo
  CMAKE_FLAGS: ""
  LLVM_CONFIG: ""                # by default the newest that the commit takes
  ROOT: ""                       # no current system has such an LLVM; `doctor` says how to make one
source:
  repo: https://github.com/intel/beignet.git
  good: Release_v1.0.0
  bad: Release_v1.0.1
  paths: [src, backend, include, CMake, CMakeLists.txt]
build:
  root: $ROOT
  tools: {LLVM_CONFIG: 'llvm-config>=3.6,<=5'}
  requires: [cmake, make, pkg-config, cc, c++]
  debian:
    suite: xenial                # Ubuntu 16.04, which has LLVM 3.5 to 3.8 side by side
    mirror: deb http://archive.ubuntu.com/ubuntu xenial main universe
    packages: [cmake, make, pkg-config, g++, ccache, python, llvm-3.5-dev, clang-3.5,
               libclang-3.5-dev, llvm-3.6-dev, clang-3.6, libclang-3.6-dev, libdrm-dev, libedit-dev,
               libxext-dev, libxfixes-dev, ocl-icd-dev, ocl-icd-opencl-dev, zlib1g-dev]
  steps:
    - >-
      cd "$BUILD_DIR" && { test -f Makefile || cmake "$SOURCE_DIR"
      -DCMAKE_INSTALL_PREFIX="$PREFIX" -DBEIGNET_INSTALL_DIR="$PREFIX/lib/beignet/"
      -DCMAKE_BUILD_TYPE="$BUILD_TYPE" -DLLVM_INSTALL_DIR="$("$LLVM_CONFIG" --bindir)/"
      $CMAKE_FLAGS; }
    # Beignet puts its .icd into /etc whatever the prefix. So it is installed into a staging
    # directory, and only the prefix is taken from there.
    - rm -rf "$BUILD_DIR/staged" && make -C "$BUILD_DIR" -j "$JOBS" install DESTDIR="$BUILD_DIR/staged"
    - cp -a "$BUILD_DIR/staged$PREFIX/." "$PREFIX"
  eras:
    - when: {contains: {CMakeLists.txt: 'LIBCL_DRIVER_VERSION_MINOR 2\)'}}
      tools: {LLVM_CONFIG: 'llvm-config>=3.6,<=3.8'}
    - when: {contains: {CMakeLists.txt: 'LIBCL_DRIVER_VERSION_MINOR 1\)'}}
      tools: {LLVM_CONFIG: 'llvm-config>=3.3,<=3.6'}
    - when: {contains: {CMakeLists.txt: 'LIBCL_DRIVER_VERSION_(MAJOR|MINOR) 0\)'}}
      tools: {LLVM_CONFIG: 'llvm-config>=3.3,<=3.5'}
driver:
  library: lib/beignet/libcl.so
  ir:
    - stage: LLVM IR before linking
      env: {OCL_OUTPUT_LLVM_BEFORE_LINK: "1"}
    - stage: Gen assembly
      env: {OCL_OUTPUT_ASM: "1"}
  workarounds:
    strict conformance: {OCL_STRICT_CONFORMANCE: "1"}
    eight lanes a thread: {OCL_SIMD_WIDTH: "8"}
probes:
  allocation: max-alloc
  precision: fp-contract
  compile:                       # needs no GPU
    python: beignet/compile.py
    compile-only: true
    env: {PCI_IDS: 0x0166 0x0412}    # Ivy Bridge and Haswell; KERNEL may name a .cl file
