version: 1
name: pocl-releases
about: conda-forge's builds of PoCL
source:
  releases: [5.0, 6.0, 7.1]      # 3.1 cannot compile on a CPU that is newer than its LLVM
built-from: {recipe: pocl, tag: v$UPSTREAM}
build:
  conda: [pocl $VERSION.*]
  steps:
    - ln -s "$CONDA_PREFIX/lib" "$PREFIX/lib"
driver:
  library: lib/libpocl.so*
  ir:
    - stage: the symbols and instructions of the compiled kernel
      files: cache/**/*.so
      convert: objdump --disassemble --no-addresses --no-show-raw-insn "$1"
  workarounds:
    no vectorised work-item loops: {POCL_WORK_GROUP_METHOD: loops}
    no specialised work-groups: {POCL_WORK_GROUP_SPECIALIZATION: "0"}
probes:
  vector-add: vector-add
