version: 1
name: llvm-releases
about: conda-forge's LLVM and Clang, as a stack's project. What is built against it gets its toolchain
source:
  releases: [10, 12, 13, 14, 16, 17, 18, 19, 20, 21, 22]
build:
  conda: [llvmdev $VERSION.*, clangdev $VERSION.*, gxx 12.*, cmake 3.*, ninja, pkg-config, zlib,
          zstd, libhwloc]
  steps:
    - llvm-config --version > "$PREFIX/llvm-version"
probes:
  version: {command: 'cat "$PREFIX/llvm-version"'}
