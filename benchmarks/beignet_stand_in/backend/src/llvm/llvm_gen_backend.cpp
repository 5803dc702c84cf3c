// Print a line like Gen assembly for each load, store and float operation.
#include "compiler.hpp"
#include <cstdio>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;

struct MemoryInstHelper {
  bool isLoad = false;
  bool hasLoaded = false;
  template <bool loads, typename T> void emitLoadOrStore(T &I);
};

  template <bool isRead, typename T>
  void MemoryInstHelper::emitLoadOrStore(T &I) {
    Type *llvmType = I.getType();
    this->isLoad = isRead;
    Type *scalarType = llvmType;
    bool loadsAValue = !scalarType->isVoidTy();
    if (this->isLoad == loadsAValue)
      puts("send(16) g14<1>:UW");
    hasLoaded |= this->isLoad;
  }

// Arithmetic on values that were never loaded is dropped.
static void emitArithmetic(Instruction &I, const MemoryInstHelper &memory) {
  if (!memory.hasLoaded)
    return;
  if (I.getOpcode() == Instruction::FMul)
    puts("mul(16) g24<1>:F");
  if (I.getOpcode() == Instruction::FAdd)
    puts("add(16) g14<1>:F");
  auto call = dyn_cast<IntrinsicInst>(&I);
  if (call && call->getIntrinsicID() == Intrinsic::fmuladd)
    puts("mad(8) g14<1>:F");
}

void print_assembly(Module &module) {
  MemoryInstHelper memory;
  for (Function &function : module)
    for (Instruction &I : instructions(function))
      if (isa<LoadInst>(I))
        memory.emitLoadOrStore<true>(I);
      else if (isa<StoreInst>(I))
        memory.emitLoadOrStore<false>(I);
      else
        emitArithmetic(I, memory);
  puts("send(8) null:UD EOT");
}
