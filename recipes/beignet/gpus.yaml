# Without its GPU Beignet offers no device, so its compiler is called directly.
version: 1
function: compile.py:compile_for
gpus: {ivb: {PCI_ID: "0x0166"}, hsw: {PCI_ID: "0x0412"}, skl: {PCI_ID: "0x1912"}}
ir:
  - {stage: LLVM IR before linking, env: {OCL_OUTPUT_LLVM_BEFORE_LINK: "1"}}
  - {stage: Gen assembly}
measures:
  instructions: '\b[a-z][\w.]*\(\d+\) '
