#!/bin/sh
# Build and run a program that uses LLVM, with the toolchain that the Beignet recipe chooses for 1.2.
# The repository is a stand-in that has only Beignet's version and date.
set -eu
cd "$(mktemp -d)"
git init -q repo
cat > repo/CMakeLists.txt <<'END'
set (LIBCL_DRIVER_VERSION_MAJOR 1)
set (LIBCL_DRIVER_VERSION_MINOR 2)
END
cat > repo/main.cpp <<'END'
#include <string>
#include <llvm/ADT/Triple.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ValueMap.h>
#include <llvm/Support/Host.h>

int main()
{
    llvm::LLVMContext context;
    llvm::Module module(std::string("kernel"), context);
    llvm::ValueMap<llvm::Value *, int> map;
    std::string triple = llvm::Triple::normalize(llvm::sys::getDefaultTargetTriple());
    module.setTargetTriple(triple);
    return module.getModuleIdentifier() != "kernel" || triple.empty() || !map.empty();
}
END
git -C repo add -A
GIT_COMMITTER_DATE='2016-08-30 12:00' git -C repo -c user.name=Benchmark \
    -c user.email=benchmark@example.org commit -qm 1.2
cat > recipe.yaml <<'END'
extends: beignet
driver: {gpu: none, library: app}
build:
  steps:
    - >-
      $CXX -std=c++11 -fno-rtti main.cpp $("$LLVM_CONFIG" --cppflags --ldflags --libs core support)
      -lz -ltinfo -ldl -lpthread -o "$PREFIX/app"
    - '"$LLVM_CONFIG" --version | grep ^3.8'
probes:
  app: {command: '"$PREFIX/app"', compile-only: true}
END
bisect-driver test recipe.yaml HEAD --repo repo --work-dir work
