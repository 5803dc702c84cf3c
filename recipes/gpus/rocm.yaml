# ROCm's runtime offers every GPU that its compiler knows as an offline device.
version: 1
offline-device: true
gpus: {gfx900: {}, gfx906: {}, gfx908: {}, gfx90a: {}, gfx942: {}, gfx950: {}, gfx1010: {},
       gfx1012: {}, gfx1030: {}, gfx1031: {}, gfx1032: {}, gfx1034: {}, gfx1035: {}, gfx1036: {},
       gfx1100: {}, gfx1101: {}, gfx1102: {}, gfx1103: {}, gfx1150: {}, gfx1151: {}, gfx1200: {},
       gfx1201: {}}
ir:
  - stage: the assembly
    env: {AMD_OCL_BUILD_OPTIONS_APPEND: -save-temps-all=$OUTPUT_DIR/k}
    files: output/*.s
measures:
  size: '^; codeLenInByte = (\d+)'
  instructions: '^\t(?:[sv]|ds|flat|global|scratch|buffer|image)_'
  registers: '^; NumVgprs: (\d+)'
  spills: '\.[sv]gpr_spill_count: +(\d+)'
