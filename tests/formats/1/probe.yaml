version: 1
command: cp "$PREFIX/state" "$OUTPUT_DIR/out"
output: {file: out}
