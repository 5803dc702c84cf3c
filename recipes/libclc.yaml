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
  paths: [libclc, generic, amdgcn, amdgpu, r600, utils]
stack:
  mesa:
    recipe: mesa
    repo: $MESA_REPO
    at: $MESA
    vars: {LIBCLC: prefix}
build:
  tools: {LLVM_CONFIG: 'llvm-config>=3.9'}
  requires: [cmake, ninja, cc, c++, python3]
  debian:
    suite: bookworm
    packages: [cmake, ninja-build, g++, ccache, python3, llvm-15-dev, clang-15, llvm-spirv-15,
               meson, pkg-config, bison, flex, python3-mako, rustc, bindgen, libclang-15-dev,
               libclang-cpp15-dev, libllvmspirvlib-15-dev, spirv-tools, libdrm-dev, libelf-dev,
               libexpat1-dev, zlib1g-dev]
  env: {FOLDER: libclc}
  steps:
    - sh "$RECIPE_DIR/libclc/set-up"
    # The build does not know which headers a .cl file includes, and is short: so do all of it.
    - find "$BUILD_DIR" -name '*.bc' -delete && ninja -C "$BUILD_DIR" -j "$JOBS" install
  eras:
    - when: {missing: libclc}
      env: {FOLDER: .}
    - when: {missing: libclc/CMakeLists.txt, has: libclc/configure.py}
      tools: &old {LLVM_CONFIG: 'llvm-config>=3.5,<=8'}
      requires: &make [make, cc, c++, python]
      steps: &configure
        - >-
          cd "$FOLDER" && python configure.py --with-llvm-config="$(command -v "$LLVM_CONFIG")"
          --prefix="$PREFIX" --libexecdir="$PREFIX/share/clc" $TARGETS
        - make -C "$FOLDER" -j "$JOBS" && make -C "$FOLDER" install
    - when: {missing: CMakeLists.txt, has: configure.py}
      tools: *old
      requires: *make
      steps: *configure
probes:
  builtins: builtins
