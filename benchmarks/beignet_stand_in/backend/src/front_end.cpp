// Turn OpenCL C into LLVM IR with Clang's libraries.
#include "compiler.hpp"
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <llvm/Support/MemoryBuffer.h>

static const std::string prelude =
    "typedef unsigned size_t; size_t get_global_id(unsigned);\n";

std::unique_ptr<llvm::Module> compile(const char *source, bool contract, llvm::LLVMContext &context)
{
    const char *words[] = {
        "-triple", "spir", "-O2", contract ? "-ffp-contract=on" : "-ffp-contract=off", "kernel.cl"};
    std::string text = prelude + (contract ? "" : "#pragma OPENCL FP_CONTRACT OFF\n") + source;
    clang::CompilerInstance compiler;
    compiler.createDiagnostics();
    clang::CompilerInvocation::CreateFromArgs(
        compiler.getInvocation(), std::begin(words), std::end(words), compiler.getDiagnostics());
    compiler.getPreprocessorOpts().addRemappedFile(
        "kernel.cl", llvm::MemoryBuffer::getMemBufferCopy(text).release());
    clang::EmitLLVMOnlyAction action(&context);
    return compiler.ExecuteAction(action) ? action.takeModule() : nullptr;
}
