# For nightly hunts on the history that pocl_history makes. Move its branch `nightly` between them.
version: 1
extends: pocl
source: {branch: nightly}
probes:
  barriers: barriers
  builtins: builtins
  piglit:
    piglit: [api@clgetdevice*, api@clenqueuereadbuffer*, api@clgeteventinfo, custom@run simple kernel, custom@buffer flags]
