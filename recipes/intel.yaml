version: 1
name: intel
about: Intel's compute-runtime for one family of GPUs, with the IGC and gmmlib that each commit pins
vars:
  CORE: GEN12LP                  # or XE_HPG_CORE, XE2_HPG_CORE, XE3_CORE, GEN9, ...
  PLATFORM: TGLLP                # or DG2, MTL, BMG, LNL, SKL, ...
  BUILD_TYPE: Release
  CMAKE_FLAGS: ""
  IGC_FLAGS: ""                  # for an IGC that has no release, and has to be built
  GITHUB: https://api.github.com
  IGC_REPO: https://github.com/intel/intel-graphics-compiler.git
  GMMLIB_REPO: https://github.com/intel/gmmlib.git
source:
  repo: https://github.com/intel/compute-runtime.git
  paths: [opencl/source, shared/source, manifests, CMakeLists.txt]
  submodules: false
  pins:
    igc:
      file: manifests/manifest.yml
      pattern: '^ +igc:\n(?: {4,}.*\n)*? +revision: *(\S+)'
      repo: $IGC_REPO
    gmmlib:
      file: manifests/manifest.yml
      pattern: '^ +gmmlib:\n(?: {4,}.*\n)*? +revision: *(\S+)'
      repo: $GMMLIB_REPO
build:
  requires: [cmake, ninja, pkg-config, c++, git, dpkg-deb]
  files: [debian/*.py]
  steps:
    - '"$BISECT_DRIVER_PYTHON" -B "$RECIPE_DIR/debian/intel_pins.py"'
    - sh "$RECIPE_DIR/intel/build"
driver:
  library: lib/intel-opencl/libigdrcl*.so
  names: [compute-runtime, NEO, intel-opencl, intel-opencl-icd, intel-compute-runtime, libze-intel-gpu1]
  prints-version: ['(?<![\w.])(\d\d\.\d\d\.\d{5,6}(?:\.\d+)?)(?!\d)']    # year, week and build
  gpu: intel
  absent-gpus: intel
  compiler: [libigc.so*, libigdfcl.so*]
  workarounds:
    sixteen lanes a thread: {IGC_ForceOCLSIMDWidth: "16"}
    no loop unrolling: {IGC_DisableLoopUnroll: "1"}
    a 48-bit address space: {NEOReadDebugKeys: "1", OverrideGpuAddressSpace: "48"}
probes:
  vector-add: vector-add
