version: 1
name: beignet
about: Beignet 1.0 to 1.4, for Intel's GPUs from Ivy Bridge to Kaby Lake
vars:
  BUILD_TYPE: RelWithDebInfo
  CMAKE_FLAGS: ""
  LLVM_CONFIG: ""                # by default one that fits the range, fetched if need be
  ROOT: ""
source:
  repo: https://github.com/intel/beignet.git
  good: Release_v1.0.0
  bad: Release_v1.0.1
  paths: [src, backend, include, CMake, CMakeLists.txt]
  submodules: false              # libva is only for the examples, and its URL is gone
build:
  root: $ROOT
  # Beignet enforces no newest LLVM; it just does not compile with a later one.
  bounds: {LEAST_LLVM: 3.6, NEWEST_LLVM: 6}
  tools: {LLVM_CONFIG: 'llvm-config>=$LEAST_LLVM,<=$NEWEST_LLVM'}
  requires: [cmake, make, pkg-config, cc, c++]
  toolchains:
    # GCC compiles it, as it did upstream: Clang rejects some commits and miscompiles others. This
    # LLVM has the old string ABI. That flag is in CXX since Beignet ignores CXXFLAGS.
    - tool: llvm-config
      versions: [3.8]
      conda: [llvmdev 3.8.*, clangdev 3.8.*, gxx_linux-64 7.5.*, sysroot_linux-64 2.17.*, cmake 3.*,
              make, pkg-config, python 2.7.*, libdrm 2.4.96.*, ocl-icd, zlib, ncurses]
      env:
        CC: x86_64-conda-linux-gnu-gcc
        CXX: x86_64-conda-linux-gnu-g++ -D_GLIBCXX_USE_CXX11_ABI=0
    - tool: llvm-config
      versions: [3.5, 3.6, 3.7]
      debian:
        suite: xenial            # Ubuntu 16.04, with GCC 5
        mirror: deb http://archive.ubuntu.com/ubuntu xenial main universe
        packages: [cmake, make, pkg-config, g++, ccache, python, llvm-$TOOL_VERSION-dev,
                   clang-$TOOL_VERSION, libclang-$TOOL_VERSION-dev, libdrm-dev, libedit-dev,
                   libxext-dev, libxfixes-dev, ocl-icd-dev, ocl-icd-opencl-dev, zlib1g-dev]
  precompile: llvm/
  steps:
    - sh "$RECIPE_DIR/beignet/build"
  # The newest LLVM goes by the version, and within a version by the day on which support came.
  eras:
    - {when: {older-than: 2018-08-21}, bounds: {NEWEST_LLVM: 5}}
    - {when: {older-than: 2017-09-22}, bounds: {NEWEST_LLVM: 4}}
    - {when: {older-than: 2017-04-14}, bounds: {NEWEST_LLVM: 3.9}}
    - {when: {contains: {CMakeLists.txt: 'DRIVER_VERSION_MINOR 3\)'}}, bounds: {NEWEST_LLVM: 3.9}}
    - {when: {older-than: 2016-09-29}, bounds: {NEWEST_LLVM: 3.8}}
    - {when: {contains: {CMakeLists.txt: 'DRIVER_VERSION_MINOR 2\)'}}, bounds: {NEWEST_LLVM: 3.8}}
    - {when: {older-than: 2016-02-13}, bounds: {NEWEST_LLVM: 3.7}}
    - {when: {older-than: 2015-11-21}, bounds: {NEWEST_LLVM: 3.6}}
    - when: {contains: {CMakeLists.txt: 'DRIVER_VERSION_MINOR 1\)'}}
      bounds: {LEAST_LLVM: 3.5, NEWEST_LLVM: 3.6}
    - when: {contains: {CMakeLists.txt: 'DRIVER_VERSION_(MAJOR|MINOR) 0\)'}}
      bounds: {LEAST_LLVM: 3.5, NEWEST_LLVM: 3.5}
    - when: {older-than: 2014-06-19}
      refuse: Beignet before June 2014 needs an LLVM older than 3.5; give a later --good
    # Each patch says what it is for. Its pattern has all of its lines, so it applies wherever it is
    # chosen. A later era's `patches` replace an earlier one's.
    - when:
        contains: &union
          backend/src/ir/immediate.hpp: '^ {6}const Immediate \*immVec\[\];\n {6}void \*p;$'
      patches: [beignet/array-in-union.patch]
    - when:
        contains: &hidden
          backend/src/llvm/llvm_gen_backend.cpp: >-
            ^  template <bool isLoad, typename T>\n  void MemoryInstHelper::emitLoadOrStore\(T
            &I\) \{\n(?s:.*?)^    this->isLoad = isLoad;\n    Type \*scalarType = llvmType;$
      patches: [beignet/hidden-parameter.patch]
    - when: {contains: {<<: [*union, *hidden]}}
      patches: [beignet/array-in-union.patch, beignet/hidden-parameter.patch]
driver:
  library: lib/beignet/libcl.so
  names: [Beignet]
  prints-version: ['(?i)OpenCL (?:C )?\d\.\d beignet (\d[\w.+~-]*)']
  gpu: intel
  absent-gpus: beignet/gpus.yaml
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
  precision-assembly:            # needs no GPU: it fails if a * b + c becomes one instruction
    kernel: beignet/multiply-add.cl
    compile-for: hsw
    bad-if: '\bmad\('
  emits-code:                    # needs no GPU: a * b + c has its loads, arithmetic and store
    python: beignet/compile.py:emits_code
    compile-only: true
sanity: emits-code
regressions:
  large-allocation:
    about: a kernel on large buffers is accepted, and never runs
    probe: allocation
    good: Release_v1.0.0
    bad: Release_v1.0.1
  fused-multiply-add:
    about: a * b + c is rounded once and not twice, which shows in the assembly with no GPU
    probe: precision-assembly
    good: e529586d
    bad: Release_v1.2.0
