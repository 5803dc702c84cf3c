# Intel's compute-runtime has a simulation mode, in which it offers any GPU that it was built for.
version: 1
env:
  NEOReadDebugKeys: "1"
  SetCommandStreamReceiver: "1"
  UseAubStream: "0"
  AUBDumpCaptureFileName: $OUTPUT_DIR/commands.aub
  ProductFamilyOverride: $GPU
gpus:                            # with their slices, subslices and execution units
  skl: {HardwareInfoOverride: 1x3x8}
  tgllp: {HardwareInfoOverride: 1x6x16}
  dg1: {HardwareInfoOverride: 1x6x16}
  adlp: {HardwareInfoOverride: 1x6x16}
  dg2: {HardwareInfoOverride: 2x4x16}
  mtl: {HardwareInfoOverride: 2x4x16}
  bmg: {HardwareInfoOverride: 5x4x8}
  lnl: {HardwareInfoOverride: 2x4x8}
ir:
  - stage: LLVM IR as it leaves Clang
    env: &dump {IGC_ShaderDumpEnable: "1", IGC_DumpToCustomDir: $OUTPUT_DIR/igc}
    files: output/igc/*_beforeUnification.ll
  - {stage: LLVM IR after optimisation, env: *dump, files: output/igc/*_optimized.ll}
  - stage: the assembly
    env: *dump
    files: output/igc/*.asm
    # This drops options, declarations and comments, and adds two figures that may be lacking.
    convert: >-
      sed -E '/^\/\/\.(declare|options_string|full_options)|^\/\/[^.]/d; s| +//.*||' "$1" &&
      echo "//.code size $(wc -c < "${1%.asm}.dat")" && echo "//.spill size 0"
measures:
  size: '^//\.code size (\d+)'
  instructions: '^//\.instCount (\d+)'
  registers: 'numGRF=(\d+)'
  spills: '^//\.spill size (\d+)'
