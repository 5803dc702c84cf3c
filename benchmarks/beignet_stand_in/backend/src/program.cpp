// The entry point that the recipe's probes call.
#include "compiler.hpp"
#include "ir/immediate.hpp"
#include <llvm/IR/LLVMContext.h>

// GCC accepts these two lines, and Clang does not.
const double one = 1.0d;
size_t count(int n) { std::string names[n]; return names[0].size(); }

static void *new_program(uint32_t gpu, const char *source, size_t room, const char *options,
                         char *log, size_t *length)
{
    const bool contract = false;
    llvm::LLVMContext context;
    auto module = compile(source, contract, context);
    if (!module)
        return nullptr;
    if (getenv("OCL_OUTPUT_ASM"))
        print_assembly(*module);
    return new Immediate();
}

auto gbe_program_new_from_source = new_program;
