version: 1
name: pocl-releases
about: conda-forge's builds of PoCL
source:
  releases: {conda: pocl, start: '5.0'}    # 3.1 cannot compile on a CPU that is newer than its LLVM
built-from: {recipe: pocl, tag: v$UPSTREAM}
build:
  conda: [pocl $VERSION.*]
  steps:
    - ln -s "$CONDA_PREFIX/lib" "$PREFIX/lib"
driver:
  library: lib/libpocl.so*
  ir:
    - stage: LLVM IR of the whole work-group, before code generation
      env: {POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES: "1"}
      files: cache/**/parallel.bc
      convert: python3 "$RECIPE_DIR/pocl/print_ir.py" "$1"
    - stage: the symbols and instructions of the compiled kernel
      files: cache/**/*.so
      convert: objdump --disassemble --no-addresses --no-show-raw-insn "$1"
probes:
  vector-add: vector-add
