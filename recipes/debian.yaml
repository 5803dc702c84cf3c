version: 1
name: debian
about: The versions of a Debian package, unpacked with the libraries that they need
vars:
  PACKAGE: ""
  ALSO: ""              # more packages to unpack with it
  FROM: apt             # or snapshot, the URL of another snapshot archive, or a folder of .deb files
  SUITES: ""            # suites to look in besides this machine's, such as "trixie sid"
  MIRROR: http://deb.debian.org/debian
  KEYRING: ""           # for SUITES and snapshots; by default Debian's keys, old ones included
  DRIVER: etc/OpenCL/vendors/*.icd
  SOURCE_RECIPE: ""
  TAG: v$UPSTREAM
  PYTHON: ""            # by default the one that runs bisect-driver
source:
  releases:
    command: '"${PYTHON:-$BISECT_DRIVER_PYTHON}" -B "$RECIPE_DIR/debian/list_versions.py"'
  more: >-
    other suites have more, with --set 'SUITES=bookworm trixie sid', and Debian's snapshot archive
    has all, with --set FROM=snapshot
built-from:
  - {recipe: $SOURCE_RECIPE, tag: $TAG}
  - {vars: {PACKAGE: '(lib)?pocl.*'}, recipe: pocl, tag: v$UPSTREAM}
  - {vars: {PACKAGE: 'mesa(-.*)?'}, recipe: mesa, tag: mesa-$UPSTREAM}
  - {vars: {PACKAGE: 'beignet.*'}, recipe: beignet, tag: Release_v$UPSTREAM}
  - {vars: {PACKAGE: 'intel-(opencl|compute-runtime).*'}, recipe: intel, tag: $UPSTREAM}
  - {vars: {PACKAGE: 'rocm-opencl.*'}, recipe: rocm, tag: rocm-$UPSTREAM}
build:
  requires: [apt-get, dpkg-deb, tar]
  files: [debian/*.py]
  steps:
    - '"${PYTHON:-$BISECT_DRIVER_PYTHON}" -B "$RECIPE_DIR/debian/unpack.py"'
driver:
  library: $DRIVER
  overlay: true
  names: $PACKAGE
  absent-gpus: [intel, rocm, radeonsi]
  compiler: [libigc.so*, libigdfcl.so*, libamd_comgr.so*]
probes:
  vector-add: vector-add
