version: 1
name: pocl
about: PoCL's CPU driver, built from source
vars:
  LLVM_CONFIG: ""                # by default one that fits the range, fetched if need be
  BUILD_TYPE: Release
  CMAKE_FLAGS: ""
  ROOT: ""
source:
  repo: https://github.com/pocl/pocl.git
  paths: [lib, include, cmake, thirdparty, CMakeLists.txt, '*.in.cmake']
build:
  root: $ROOT
  bounds: {LEAST_LLVM: 17, NEWEST_LLVM: 99, LEAST_CMAKE: 2.8}
  tools: {LLVM_CONFIG: 'llvm-config>=$LEAST_LLVM,<=$NEWEST_LLVM'}
  requires: ['cmake>=$LEAST_CMAKE', ninja, pkg-config, cc, c++]
  # An installed LLVM is of no use without its Clang and their headers.
  machine-check: >-
    cd "$("$LLVM_CONFIG" --prefix)" || exit 0;
    test -x bin/clang -a -d include/llvm -a -d include/clang
  toolchains:
    - tool: llvm-config
      versions: [10, 12, 13, 14, 16, 17, 18, 19, 20, 21, 22]
      conda: [llvmdev $TOOL_VERSION.*, clangdev $TOOL_VERSION.*, gxx 12.*, cmake 3.*, ninja,
              pkg-config, zlib, zstd, libhwloc]
    - tool: llvm-config
      versions: [5, 6, 9]
      conda: [llvmdev $TOOL_VERSION.*, clangdev $TOOL_VERSION.*, gxx 9.*, cmake 3.*, ninja,
              pkg-config, zlib, libhwloc 1.*, ncurses]
    - tool: llvm-config
      versions: [15]
      debian:
        suite: bookworm
        packages: [cmake, ninja-build, pkg-config, g++, ccache, llvm-15-dev, clang-15,
                   libclang-15-dev, libclang-cpp15-dev, libhwloc-dev, ocl-icd-opencl-dev,
                   ocl-icd-dev, zlib1g-dev]
  files: [pocl]
  precompile: llvm/
  steps:
    - sh "$RECIPE_DIR/pocl/set-up"
    - ninja -C "$BUILD_DIR" -j "$JOBS" install
  eras:
    # These only count for a tree that does not state its bounds, as those before 1.0 do not.
    - {when: {contains: {CMakeLists.txt: 'set\(MAJOR_VERSION 7\)'}}, bounds: {NEWEST_LLVM: 21}}
    - {when: {contains: {CMakeLists.txt: 'set\(MAJOR_VERSION [4-6]\)'}},
       bounds: {LEAST_LLVM: 14, NEWEST_LLVM: 18}}
    - {when: {contains: {CMakeLists.txt: 'set\(MAJOR_VERSION [0-3]\)'}},
       bounds: {LEAST_LLVM: 3.7, NEWEST_LLVM: 15}}
    # PoCL's own error message has the bounds. It writes 18.0 for any 18, so a .0 is left off.
    - when:
        contains:
          cmake/LLVM.cmake: 'LLVM version between (?P<LEAST_LLVM>\d+(\.[1-9])?)\S* and (?P<NEWEST_LLVM>\d+(\.[1-9])?)\S* required'
    - when:
        contains:
          CMakeLists.txt: '(?i)cmake_minimum_required *\( *VERSION (?P<LEAST_CMAKE>\d+\.\d+)'
driver:
  library: lib/libpocl.so*
  names: [PoCL, libpocl, libpocl2, libpocl2t64, Portable Computing Language]
  prints-version: ['(?i)OpenCL \d\.\d pocl (\d[\w.+~-]*)', 'Driver Version\W+(\d[\w.+~-]*)']
  ir:
    - stage: LLVM IR of the whole work-group, before code generation
      env: {POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES: "1"}
      files: cache/**/parallel.bc
      convert: '"$("$LLVM_CONFIG" --bindir)/llvm-dis" -o - "$1"'
  workarounds:
    barriers by continuations: {POCL_WORK_GROUP_METHOD: cbs}
    no vectorised work-item loops: {POCL_WORK_GROUP_METHOD: loops}
    no specialised work-groups: {POCL_WORK_GROUP_SPECIALIZATION: "0"}
    one thread: {POCL_CPU_MAX_CU_COUNT: "1"}
    the single-threaded device: {POCL_DEVICES: basic}
probes:
  vector-add: vector-add
