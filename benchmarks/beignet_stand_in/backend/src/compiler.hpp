#pragma once
#include <memory>
#include <llvm/IR/Module.h>

// Gives no module if the source does not compile.
std::unique_ptr<llvm::Module> compile(const char *source, bool contract, llvm::LLVMContext &context);
void print_assembly(llvm::Module &module);
