# Mesa's DRM shim stands in for the kernel's driver. It has to be of the same Mesa as rusticl.
version: 1
env: {LD_PRELOAD: libamdgpu_noop_drm_shim.so, AMDGPU_GPU_ID: $GPU, RUSTICL_ENABLE: radeonsi}
gpus: {polaris10: {}, vega10: {}, vega20: {}, renoir: {}, navi10: {}, navi21: {}, navi31: {},
       strix1: {}}
vars:
  ALSO: mesa-drm-shim
  DRIVER: etc/OpenCL/vendors/rusticl.icd
  GALLIUM: radeonsi
  TOOLS: drm-shim
ir:
  - {stage: NIR, env: {AMD_DEBUG: 'cs,nir'}}
  - {stage: the assembly, env: {AMD_DEBUG: 'cs,asm,stats'}}
measures:
  size: '^Code Size: (\d+)'
  instructions: '^\s+(?:[sv]|ds|flat|global|scratch|buffer|image)_\w+'
  registers: '^VGPRS: (\d+)'
  spills: '^Spilled [SV]GPRs: (\d+)'
