version: 1
source: {repo: repo, good: c0, bad: c3, branch: nightly}
build:
  steps: ['cp state "$PREFIX"']
probes:
  suite: {command: sh suite.sh > "$OUTPUT_DIR/r.xml", junit: r.xml}
