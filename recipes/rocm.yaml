version: 1
name: rocm
about: ROCm's OpenCL runtime, from clr or rocm-systems, with Debian's HSA runtime and compiler
vars:
  BUILD_TYPE: Release
  CMAKE_FLAGS: ""
  ROOT: ""
source:
  repo: https://github.com/ROCm/clr.git    # from late 2025: ROCm/rocm-systems
  paths: [opencl, rocclr, projects/clr/opencl, projects/clr/rocclr]
  submodules: false
build:
  root: $ROOT
  # The compiler is the root's, whatever the commit. Each suite has the ROCm that fits its years.
  debian:
    suite: sid
    packages: [cmake, ninja-build, g++, ccache, pkg-config, python3, libhsa-runtime-dev,
               libamd-comgr-dev, rocm-device-libs-21, libgl-dev, libnuma-dev, opencl-c-headers]
  env: {CLR: .}
  steps:
    - >-
      [ -f "$BUILD_DIR/build.ninja" ] || cmake -S "$CLR" -B "$BUILD_DIR" -G Ninja
      -DCMAKE_POLICY_VERSION_MINIMUM=3.5 -DCMAKE_BUILD_TYPE="$BUILD_TYPE"
      -DCLR_BUILD_OCL=ON -DCLR_BUILD_HIP=OFF -DROCM_PATH=/usr $CMAKE_FLAGS
    - ninja -C "$BUILD_DIR" -j "$JOBS" amdocl
    # Its own install wants the tools too, and writes into /etc.
    - mkdir "$PREFIX/lib" && cp -L "$BUILD_DIR/opencl/amdocl/libamdocl64.so" "$PREFIX/lib"
  eras:
    - {when: {has: projects/clr/CMakeLists.txt}, env: {CLR: projects/clr}}
    - when: {older-than: 2024-03-01}
      debian:
        suite: trixie
        packages: [cmake, ninja-build, g++, ccache, pkg-config, python3, libhsa-runtime-dev,
                   libamd-comgr-dev, libclang-common-17-dev, libgl-dev, libnuma-dev,
                   opencl-c-headers]
driver:
  library: lib/libamdocl64.so
  names: [ROCm, clr, rocm-opencl, rocm-opencl-icd, rocm-opencl-runtime, rocm-core]
  gpu: amd
  absent-gpus: rocm
  workarounds:
    no DMA engines: {HSA_ENABLE_SDMA: "0"}
    one kernel at a time: {AMD_SERIALIZE_KERNEL: "3"}
    wavefronts of 64: {GPU_ENABLE_WAVE32_MODE: "0"}
probes:
  vector-add: vector-add
