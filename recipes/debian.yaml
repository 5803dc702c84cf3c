version: 1
name: debian
about: The versions of a Debian package, unpacked with the libraries that they need
vars:
  PACKAGE: ""
  FROM: apt             # or snapshot, the URL of another snapshot archive, or a folder of .deb files
  SUITES: ""            # suites to look in besides this machine's, such as "trixie sid"
  MIRROR: http://deb.debian.org/debian
  KEYRING: ""           # for SUITES and snapshots; by default Debian's keys, old ones included
  DRIVER: etc/OpenCL/vendors/*.icd
  SOURCE_RECIPE: ""
  TAG: v$UPSTREAM
  PYTHON: python3
source:
  releases:
    command: '"$PYTHON" -B "$RECIPE_DIR/debian/list_versions.py"'
built-from:
  - {recipe: $SOURCE_RECIPE, tag: $TAG}
  - {vars: {PACKAGE: '(lib)?pocl.*'}, recipe: pocl, tag: v$UPSTREAM}
  - {vars: {PACKAGE: 'mesa-.*'}, recipe: mesa, tag: mesa-$UPSTREAM}
  - {vars: {PACKAGE: 'beignet.*'}, recipe: beignet, tag: Release_v$UPSTREAM}
build:
  requires: [$PYTHON, apt-get, dpkg-deb, tar]
  files: [debian/*.py]
  steps:
    - '"$PYTHON" -B "$RECIPE_DIR/debian/unpack.py"'
driver:
  library: $DRIVER
  overlay: true
probes:
  vector-add: vector-add
