version: 1
name: mesa
about: Mesa's rusticl or Clover, with one Gallium driver and no graphics
vars:
  FRONTEND: rusticl              # from 22.3; or clover, until 25.1
  GALLIUM: llvmpipe              # or radeonsi, r600, iris, nouveau, ...
  BUILD_TYPE: debugoptimized
  MESON_FLAGS: ""
  CONFIGURE_FLAGS: ""            # for the commits that have only autotools
  LLVM_CONFIG: ""                # by default the newest that the commit takes
  LIBCLC: system                 # or prefix, for one that a stack installs beside Mesa
  ROOT: ""
source:
  repo: https://gitlab.freedesktop.org/mesa/mesa.git
  paths: [src/gallium, src/compiler, src/util, src/amd, src/intel, include, meson.build]
build:
  root: $ROOT
  tools: {LLVM_CONFIG: 'llvm-config>=15'}
  requires: ['meson>=1.4', ninja, pkg-config, cc, c++, bison, flex]
  debian:
    suite: trixie
    packages: [meson, ninja-build, pkg-config, g++, ccache, bison, flex, python3-mako, python3-yaml,
               python3-packaging, rustc, bindgen, llvm-19-dev, clang-19, libclang-19-dev,
               libclang-cpp19-dev, libclc-19-dev, libclc-19, libllvmspirvlib-19-dev, spirv-tools,
               libdrm-dev, libelf-dev, libexpat1-dev, zlib1g-dev]
  env: {DISABLED: disabled}
  steps:
    - sh "$RECIPE_DIR/mesa/with-libclc" declare && sh "$RECIPE_DIR/mesa/set-up"
    - ninja -C "$BUILD_DIR" -j "$JOBS" install && sh "$RECIPE_DIR/mesa/with-libclc" prove
  eras:
    - when: {contains: {VERSION: '^(\d|1\d|2[0-3])\.'}}
      tools: {LLVM_CONFIG: 'llvm-config>=11,<=17'}
      env: {OLDEST_RUST: "yes"}
      requires: [meson, ninja, pkg-config, cc, c++, bison, flex]
    - when: {contains: {VERSION: '^(\d|1\d|2[0-2])\.'}}
      tools: {LLVM_CONFIG: 'llvm-config>=3.9,<=15'}
      debian:
        suite: bookworm
        packages: [meson, ninja-build, pkg-config, g++, ccache, bison, flex, python3-mako, rustc,
                   bindgen, llvm-15-dev, clang-15, libclang-15-dev, libclang-cpp15-dev,
                   libclc-15-dev, libclc-15, libllvmspirvlib-15-dev, spirv-tools, libdrm-dev,
                   libelf-dev, libexpat1-dev, zlib1g-dev]
    - when: {contains: {VERSION: '^(1\d\.|20\.[01]\.)'}}
      tools: {LLVM_CONFIG: 'llvm-config>=3.9,<=10'}
      env: {DISABLED: "false"}
    # Autotools was the main build system for as long as it was there, until 19.0.
    - when: {has: configure.ac}
      tools: {LLVM_CONFIG: 'llvm-config>=3.3,<=8'}
      requires: [autoreconf, libtoolize, make, pkg-config, cc, c++, bison, flex]
      debian:
        suite: buster
        mirror: http://archive.debian.org/debian
        packages: [autoconf, automake, libtool, make, pkg-config, g++, ccache, bison, flex,
                   python-mako, python3-mako, llvm-7-dev, clang-7, libclang-7-dev, libclc-dev,
                   libdrm-dev, libelf-dev, libexpat1-dev, zlib1g-dev]
      steps:
        - sh "$RECIPE_DIR/mesa/with-libclc" declare && sh "$RECIPE_DIR/mesa/configure"
        - make -C "$BUILD_DIR" -j "$JOBS" install && sh "$RECIPE_DIR/mesa/with-libclc" prove
driver:
  library: lib/lib*OpenCL.so*
  env: {RUSTICL_ENABLE: $GALLIUM, LP_CL: "1"}
  ir:
    - stage: SPIR-V as it leaves Clang, from rusticl
      env: {CLC_DEBUG: dump_spirv}
    - stage: LLVM IR and SPIR-V, from Clover
      env: {CLOVER_DEBUG: 'llvm,spirv,native', CLOVER_DEBUG_FILE: $OUTPUT_DIR/clover}
      files: output/clover*
    - stage: NIR after each pass, from a build with assertions
      env: {NIR_DEBUG: print_ks}
  workarounds:
    no optimisation in llvmpipe: {GALLIVM_PERF: nopt}
    128-bit vectors in llvmpipe: {LP_NATIVE_VECTOR_WIDTH: "128"}
    one thread in llvmpipe: {LP_NUM_THREADS: "0"}
probes:
  vector-add: vector-add
  builtins: builtins
