version: 1
extends: mesa                    # for its variables, and for how its driver is run
name: libclc
about: libclc, from llvm-project or its older repository, probed through a Mesa that is built once
vars:
  TARGETS: spirv64-mesa3d-       # for Clover on a Radeon: amdgcn-mesa-mesa3d, or r600--
  MESA_REPO: https://gitlab.freedesktop.org/mesa/mesa.git
  MESA: mesa-22.3.6
source:
  repo: https://github.com/llvm/llvm-project.git
  paths: [libclc, generic, amdgcn, amdgcn-amdhsa, amdgcn-mesa3d, amdgpu, r600, utils, build, cmake,
          configure.py, CMakeLists.txt]
stack:
  mesa:
    recipe: mesa
    repo: $MESA_REPO
    at: $MESA
    vars: {LIBCLC: prefix}
driver:
  built-by: mesa
build:
  bounds: {LEAST_LLVM: 7, NEWEST_LLVM: 99, NEWEST_PYTHON: 3}
  tools: {LLVM_CONFIG: 'llvm-config>=$LEAST_LLVM,<=$NEWEST_LLVM'}
  requires: [cmake, ninja, cc, c++, python3]
  machine-check: sh "$RECIPE_DIR/libclc/machine-check"
  # The SPIR-V targets need the translator, which comes with Debian's LLVM.
  toolchains:
    - tool: llvm-config
      versions: [11]
      debian:
        suite: bullseye
        packages: [cmake, ninja-build, g++, python3, zlib1g-dev, llvm-11-dev, clang-11, llvm-spirv]
    - tool: llvm-config
      versions: [14, 15]
      debian:
        suite: bookworm
        packages: &packages [cmake, ninja-build, g++, python3, zlib1g-dev, libzstd-dev,
                             llvm-$TOOL_VERSION-dev, clang-$TOOL_VERSION, llvm-spirv-$TOOL_VERSION]
    - {tool: llvm-config, versions: [17, 18, 19], debian: {suite: trixie, packages: *packages}}
    - {tool: llvm-config, versions: [21, 22], debian: {suite: sid, packages: *packages}}
  env: {FOLDER: libclc}
  steps:
    - sh "$RECIPE_DIR/libclc/set-up"
    # The build does not know which headers a .cl file includes, and is short: so do all of it.
    - find "$BUILD_DIR" -name '*.bc' -delete && ninja -C "$BUILD_DIR" -j "$JOBS" install
  eras:
    - when: {missing: libclc}
      env: {FOLDER: .}
      bounds: {LEAST_LLVM: 3.9, NEWEST_LLVM: 9}
    # In llvm-project, no LLVM newer than the tree's own. From 20 on it needs Clang's new builtins.
    - when: {contains: {llvm/CMakeLists.txt: 'set\(LLVM_VERSION_MAJOR (?P<NEWEST_LLVM>\d\d)\)'}}
    - when: {contains: {cmake/Modules/LLVMVersion.cmake: 'LLVM_VERSION_MAJOR (?P<NEWEST_LLVM>\d+)\)'}}
    - {when: {contains: {cmake/Modules/LLVMVersion.cmake: 'LLVM_VERSION_MAJOR 20\)'}},
       bounds: {LEAST_LLVM: 19}}
    - when: {contains: {cmake/Modules/LLVMVersion.cmake: 'LLVM_VERSION_MAJOR (?P<LEAST_LLVM>2[1-9]|[3-9]\d)\)'}}
    # Until 2019 both repositories have the same commits, so these go by the day.
    - {when: {older-than: 2019-09-28}, bounds: {LEAST_LLVM: 3.9, NEWEST_LLVM: 9}}
    - {when: {older-than: 2019-09-27}, bounds: {NEWEST_LLVM: 8}}
    - {when: {older-than: 2019-03-27}, bounds: {NEWEST_LLVM: 7}}
    - {when: {older-than: 2018-04-05}, bounds: {NEWEST_LLVM: 6}}
    - {when: {older-than: 2018-03-12}, bounds: {NEWEST_LLVM: 5}}
    - {when: {older-than: 2017-09-29}, bounds: {LEAST_LLVM: 4, NEWEST_LLVM: 4}}
    - {when: {older-than: 2017-08-03}, bounds: {NEWEST_PYTHON: 2}}
    - {when: {older-than: 2016-11-11}, bounds: {LEAST_LLVM: 3.9, NEWEST_LLVM: 3.9}}
    - {when: {older-than: 2016-02-13}, bounds: {LEAST_LLVM: 3.7, NEWEST_LLVM: 3.7}}
    - {when: {older-than: 2015-08-07}, bounds: {LEAST_LLVM: 3.6}}
    - {when: {older-than: 2015-06-24}, bounds: {NEWEST_LLVM: 3.6}}
    - {when: {older-than: 2014-12-31}, bounds: {LEAST_LLVM: 3.3, NEWEST_LLVM: 3.5}}
    - when: {older-than: 2021-01-01, vars: {TARGETS: '(?!.*spirv).*'}}
      toolchains: &old
        - tool: llvm-config
          versions: [6, 9, 10]
          conda: [llvmdev $TOOL_VERSION.*, clangdev $TOOL_VERSION.*, gxx 9.*, cmake 3.*, ninja, make,
                  python 3.*, zlib, ncurses]
        - tool: llvm-config
          versions: [3.5, 3.6, 3.7, 3.9, '4.0', '5.0']
          debian:
            suite: xenial
            mirror: |
              deb http://archive.ubuntu.com/ubuntu xenial main universe
              deb http://archive.ubuntu.com/ubuntu xenial-updates main universe
            packages: [make, g++, python, zlib1g-dev, libedit-dev, llvm-$TOOL_VERSION-dev,
                       clang-$TOOL_VERSION]
    # configure.py, for as long as there is no CMake build that installs into share/clc.
    - &configure
      when: {missing: libclc/CMakeLists.txt, has: libclc/configure.py}
      tools: {PYTHON: 'python<=$NEWEST_PYTHON'}
      requires: [make, cc, c++]
      toolchains: *old
      steps:
        - >-
          cd "$FOLDER" && "$PYTHON" configure.py --with-llvm-config="$(command -v "$LLVM_CONFIG")"
          --prefix="$PREFIX" --libexecdir="$PREFIX/share/clc" $TARGETS
        - make -C "$FOLDER" -j "$JOBS" && make -C "$FOLDER" install
    - {<<: *configure, when: {missing: CMakeLists.txt, has: configure.py}}
    - {<<: *configure, when: {older-than: 2019-01-08}}
    # What the recipe cannot build.
    - when: {vars: &spirv {TARGETS: .*spirv.*}, missing: libclc}
      refuse: &no-spirv this libclc has no SPIR-V target; use --set TARGETS=r600-- or another for a Radeon, with Clover
    - when: {vars: *spirv, older-than: 2021-01-01, lacks: {libclc/CMakeLists.txt: spirv}}
      refuse: *no-spirv
    - when: {vars: {TARGETS: .*amdgcn-mesa-mesa3d.*}, older-than: 2016-09-16}
      refuse: the target amdgcn-mesa-mesa3d came in September 2016; use --set TARGETS=amdgcn--
    - when: {vars: {TARGETS: .*amdgcn--.*}, older-than: 2015-01-06}
      refuse: the target amdgcn-- came in January 2015; use --set TARGETS=r600--
    - when: {older-than: 2013-12-29}
      refuse: libclc before 2014 needs an LLVM older than 3.5; give a later --good
    - when: {contains: {cmake/Modules/LLVMVersion.cmake: 'LLVM_VERSION_MAJOR (2[3-9]|[3-9]\d)\)'}}
      refuse: &too-new libclc 23 drops targets, and changes the layout that Mesa reads; give a --bad of 22 or older
    - when: {has: libclc/CMakeLists.txt, contains: {libclc/CMakeLists.txt: LLVM_DEFAULT_TARGET_TRIPLE},
             lacks: {libclc/CMakeLists.txt: LIBCLC_TARGETS_TO_BUILD}}
      refuse: *too-new
probes:
  builtins: builtins
