version: 1
name: mesa
about: Mesa's rusticl or Clover, with one Gallium driver and no graphics
vars:
  FRONTEND: rusticl              # from 22.3; or clover, until 25.1
  GALLIUM: llvmpipe              # or radeonsi, r600, iris, nouveau, ...
  BUILD_TYPE: debugoptimized
  TOOLS: ""                      # --compile-for makes this drm-shim
  MESON_FLAGS: ""
  CONFIGURE_FLAGS: ""            # for the commits that have only autotools
  LLVM_CONFIG: ""                # by default one that fits the range, fetched if need be
  LIBCLC: system                 # or prefix, for one that a stack installs beside Mesa
  ROOT: ""
source:
  repo: https://gitlab.freedesktop.org/mesa/mesa.git
  paths: [src/gallium, src/compiler, src/util, src/amd, src/intel, include, meson.build]
build:
  root: $ROOT
  bounds: {LEAST_LLVM: 11, RUST_LLVM: 0, RADEON_LLVM: 0, NEWEST_LLVM: 99,
           MESON: 0, RUST_MESON: 1.7, RUST: 1.82, BINDGEN: 0.71.1}
  tools: {LLVM_CONFIG: 'llvm-config>=$LEAST_LLVM,>=$RUST_LLVM,>=$RADEON_LLVM,<=$NEWEST_LLVM'}
  requires: ['meson>=$MESON', ninja, pkg-config, cc, c++, bison, flex]
  machine-check: sh "$RECIPE_DIR/mesa/machine-check"
  # conda-forge has no bindgen and no libclc, so these are all roots.
  toolchains:
    - tool: llvm-config
      versions: [17, 18, 19]
      provides: {meson: 1.7.0, rustc: 1.85.0, bindgen: 0.71.1}
      debian:
        suite: trixie
        packages: &current
          [meson, ninja-build, pkg-config, g++, ccache, bison, flex, python3-mako, python3-yaml,
           python3-packaging, python3-setuptools, rustc, bindgen, llvm-$TOOL_VERSION-dev,
           clang-$TOOL_VERSION, libclang-$TOOL_VERSION-dev, libclang-cpp$TOOL_VERSION-dev,
           libclc-$TOOL_VERSION-dev, libclc-$TOOL_VERSION, libllvmspirvlib-$TOOL_VERSION-dev,
           spirv-tools, libdrm-dev, libelf-dev, libexpat1-dev, zlib1g-dev]
    - tool: llvm-config
      versions: [14, 15]
      provides: {meson: 1.0.1, rustc: 1.63.0, bindgen: 0.60.1}
      debian: {suite: bookworm, packages: *current}
    - tool: llvm-config
      versions: [11]
      provides: {meson: 0.56.2, rustc: 1.48.0, bindgen: 0.55.1}
      debian:
        suite: bullseye
        packages: [meson, ninja-build, pkg-config, g++, ccache, bison, flex, python3-mako,
                   python3-distutils, llvm-11-dev, clang-11, libclang-11-dev, libclang-cpp11-dev,
                   libclc-dev, libllvmspirvlib-dev, spirv-tools, libdrm-dev, libelf-dev,
                   libexpat1-dev, zlib1g-dev]
    - tool: llvm-config
      versions: [7, 8]
      provides: {meson: 0.49.2}
      debian:
        suite: buster
        mirror: http://archive.debian.org/debian
        packages: &old
          [meson, ninja-build, autoconf, automake, libtool, make, pkg-config, g++, ccache, bison,
           flex, python-mako, python3-mako, llvm-$TOOL_VERSION-dev, clang-$TOOL_VERSION,
           libclang-$TOOL_VERSION-dev, libclc-dev, libdrm-dev, libelf-dev, libexpat1-dev, zlib1g-dev]
    - tool: llvm-config
      versions: [3.5, 3.6, 3.7, 3.8, 3.9, '4.0', '5.0', '6.0']
      debian:
        suite: xenial
        mirror: |
          deb http://archive.ubuntu.com/ubuntu xenial main universe
          deb http://archive.ubuntu.com/ubuntu xenial-updates main universe
        packages: *old
  env: {DISABLED: disabled}
  precompile: llvm/
  steps:
    - sh "$RECIPE_DIR/mesa/with-libclc" declare && sh "$RECIPE_DIR/mesa/set-up"
    - ninja -C "$BUILD_DIR" -j "$JOBS" install && sh "$RECIPE_DIR/mesa/with-libclc" prove
  # Each table goes from new to old, and the last line that matches counts.
  eras:
    # The newest LLVM that Mesa is known to have been fixed for. It enforces none.
    - {when: {version-in: {VERSION: '<26.2'}}, bounds: {NEWEST_LLVM: 23}}
    - {when: {version-in: {VERSION: '<26.1.3'}}, bounds: {NEWEST_LLVM: 22}}
    - {when: {version-in: {VERSION: '<26.1'}}, bounds: {NEWEST_LLVM: 21}}
    - {when: {version-in: {VERSION: '<25.3'}}, bounds: {NEWEST_LLVM: 20}}
    - {when: {version-in: {VERSION: '<24.3'}}, bounds: {NEWEST_LLVM: 19}}
    - {when: {version-in: {VERSION: '<24.1'}}, bounds: {NEWEST_LLVM: 17}}
    - {when: {version-in: {VERSION: '<23.2'}}, bounds: {NEWEST_LLVM: 15}}
    - {when: {version-in: {VERSION: '<22.3'}}, bounds: {NEWEST_LLVM: 14}}
    - {when: {version-in: {VERSION: '<21.3'}}, bounds: {NEWEST_LLVM: 12}}
    - {when: {version-in: {VERSION: '<21.1'}}, bounds: {NEWEST_LLVM: 11}}
    - {when: {version-in: {VERSION: '<20.1'}}, bounds: {NEWEST_LLVM: 10}}
    - {when: {version-in: {VERSION: '<20'}}, bounds: {NEWEST_LLVM: 8}}
    - {when: {version-in: {VERSION: '<19.3'}}, bounds: {NEWEST_LLVM: 7}}
    - {when: {version-in: {VERSION: '<18.2'}}, bounds: {NEWEST_LLVM: 6}}
    - {when: {version-in: {VERSION: '<17.3'}}, bounds: {NEWEST_LLVM: 4}}
    - {when: {version-in: {VERSION: '<13.1'}}, bounds: {NEWEST_LLVM: 3.9}}
    - {when: {version-in: {VERSION: '<11.3'}}, bounds: {NEWEST_LLVM: 3.8}}
    - {when: {version-in: {VERSION: '<11.2'}}, bounds: {NEWEST_LLVM: 3.7}}
    - {when: {version-in: {VERSION: '<10.6'}}, bounds: {NEWEST_LLVM: 3.6}}
    - {when: {version-in: {VERSION: '<10.5'}}, bounds: {NEWEST_LLVM: 3.5}}
    - {when: {version-in: {VERSION: '<10.2'}}, bounds: {NEWEST_LLVM: 3.4}}
    - {when: {version-in: {VERSION: '==23.2'}, older-than: 2023-05-02}, bounds: {NEWEST_LLVM: 15}}
    - {when: {version-in: {VERSION: '==22.3'}, older-than: 2022-10-26}, bounds: {NEWEST_LLVM: 14}}
    # The least LLVM for OpenCL, and for radeonsi.
    - {when: {version-in: {VERSION: '<22.3'}}, bounds: {LEAST_LLVM: 8}}
    - {when: {version-in: {VERSION: '<20.2'}}, bounds: {LEAST_LLVM: 3.9}}
    - {when: {version-in: {VERSION: '<17.3'}}, bounds: {LEAST_LLVM: 3.6}}
    - {when: {version-in: {VERSION: '<13.1'}}, bounds: {LEAST_LLVM: 3.5}}
    - {when: {version-in: {VERSION: '<10.6'}}, bounds: {LEAST_LLVM: 3.3}}
    - {when: {version-in: {VERSION: '>=24.1'}, vars: {FRONTEND: rusticl}}, bounds: {RUST_LLVM: 15}}
    - {when: {vars: &radeon {GALLIUM: .*radeonsi.*}}, bounds: {RADEON_LLVM: 18}}
    - {when: {version-in: {VERSION: '<26'}, vars: *radeon}, bounds: {RADEON_LLVM: 15}}
    - {when: {version-in: {VERSION: '<23.2'}, vars: *radeon}, bounds: {RADEON_LLVM: 11}}
    - {when: {version-in: {VERSION: '<21.1'}, vars: *radeon}, bounds: {RADEON_LLVM: 8}}
    - {when: {version-in: {VERSION: '<19.3'}, vars: *radeon}, bounds: {RADEON_LLVM: 7}}
    - {when: {version-in: {VERSION: '<19'}, vars: *radeon}, bounds: {RADEON_LLVM: 6}}
    - {when: {version-in: {VERSION: '<18.3'}, vars: *radeon}, bounds: {RADEON_LLVM: 5}}
    - {when: {version-in: {VERSION: '<18.2'}, vars: *radeon}, bounds: {RADEON_LLVM: 4}}
    - {when: {version-in: {VERSION: '<18.1'}, vars: *radeon}, bounds: {RADEON_LLVM: 3.9}}
    - {when: {version-in: {VERSION: '<17.2'}, vars: *radeon}, bounds: {RADEON_LLVM: 3.8}}
    - {when: {version-in: {VERSION: '<17.1'}, vars: *radeon}, bounds: {RADEON_LLVM: 3.3}}
    - when:
        vars: *radeon
        contains: {meson.build: 'radeonsi.*\n *_llvm_version = ''>= (?P<RADEON_LLVM>\d+\.\d+)'}
    # The tools, for all and for rusticl.
    - when: {contains: {meson.build: 'meson_version *: *''>= *(?P<MESON>[\d.]+)'}}
    - when: {vars: {FRONTEND: rusticl}}
      requires: ['meson>=$MESON,>=$RUST_MESON', 'rustc>=$RUST', 'bindgen>=$BINDGEN,!=0.72.0', ninja,
                 pkg-config, cc, c++, bison, flex]
    - {when: {version-in: {VERSION: '<26'}}, bounds: {BINDGEN: 0.71}}
    - {when: {version-in: {VERSION: '<25.3'}}, bounds: {RUST: 1.78}}
    - {when: {version-in: {VERSION: '<25.2'}}, bounds: {RUST_MESON: 1.4, BINDGEN: 0.65}}
    - {when: {version-in: {VERSION: '<25'}}, bounds: {RUST: 1.76}}
    - {when: {version-in: {VERSION: '<24.3'}}, bounds: {RUST: 1.66}}
    - {when: {version-in: {VERSION: '<24.2'}}, bounds: {RUST_MESON: 1.3.1, BINDGEN: 0.62}}
    - {when: {version-in: {VERSION: '<24'}}, bounds: {RUST_MESON: 1.2}}
    - {when: {version-in: {VERSION: '<23.3'}}, bounds: {RUST: 1.60, RUST_MESON: 1.0}}
    - {when: {version-in: {VERSION: '<23.2'}}, bounds: {RUST: 1.59, BINDGEN: 0.58}}
    - {when: {version-in: {VERSION: '<23.1'}}, bounds: {RUST_MESON: 0.61.4}}
    - when: {version-in: {VERSION: '==23.2'}, older-than: 2023-06-24}
      bounds: {BINDGEN: 0.58}
    - {when: {version-in: {VERSION: '<24'}}, env: {OLDEST_RUST: "yes"}}
    # Four options took only true and false until the middle of 20.2.
    - {when: {version-in: {VERSION: '<20.3'}}, env: {DISABLED: "false"}}
    # Autotools was the main build system for as long as it was there, until 19.0.
    - when: {has: configure.ac}
      requires: [autoreconf, libtoolize, make, pkg-config, cc, c++, bison, flex]
      steps:
        - sh "$RECIPE_DIR/mesa/with-libclc" declare && sh "$RECIPE_DIR/mesa/configure"
        # Before 17.4, mesa.icd goes to /etc whatever the prefix, unless icddir says otherwise.
        - make -C "$BUILD_DIR" -j "$JOBS" install icddir="$PREFIX/etc/OpenCL/vendors"
        - sh "$RECIPE_DIR/mesa/with-libclc" prove
    # What has no OpenCL device.
    - when: {vars: &clover-on-llvmpipe {FRONTEND: clover, GALLIUM: llvmpipe|swrast},
             version-in: {VERSION: '<20.3'}}
      refuse: &too-early Clover has a device on llvmpipe only from 20.3 to 24.3; use --set GALLIUM=DRIVER for a GPU
    - when: {vars: *clover-on-llvmpipe, older-than: 2020-09-30}
      refuse: *too-early
    - when: {vars: *clover-on-llvmpipe, version-in: {VERSION: '>=25'}}
      refuse: Clover has a device on llvmpipe only from 20.3 to 24.3; use --set FRONTEND=rusticl
    - when: {vars: {FRONTEND: clover, GALLIUM: radeonsi|iris|freedreno}, version-in: {VERSION: '>=25.1'}}
      refuse: Clover does not run on $GALLIUM from 25.1 on; use --set FRONTEND=rusticl
    - when: {vars: {FRONTEND: clover}, version-in: {VERSION: '>=25.2'}}
      refuse: Clover is gone from 25.2 on; use --set FRONTEND=rusticl
    - when: {vars: {FRONTEND: rusticl}, version-in: {VERSION: '<22.3'}}
      refuse: rusticl came with 22.3; use --set FRONTEND=clover
    - when: {older-than: 2013-10-21}
      refuse: Mesa has no OpenCL ICD before October 2013; give a later --good
driver:
  library: lib/lib*OpenCL.so*
  names: [Mesa, rusticl, Clover, opencl-mesa, opencl-rusticl-mesa, libgl1-mesa-dri, mesa-git]
  prints-version: ['Mesa (\d[\w.+~-]*)', 'Driver Version\W+(\d[\w.+~-]*)']
  env: {RUSTICL_ENABLE: $GALLIUM, LP_CL: "1"}
  absent-gpus: radeonsi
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
    one queue item at a time: {RUSTICL_DEBUG: sync}
    LLVM in place of ACO on a Radeon: {AMD_DEBUG: usellvm}
    one thread in llvmpipe: {LP_NUM_THREADS: "0"}
probes:
  vector-add: vector-add
  builtins: builtins
