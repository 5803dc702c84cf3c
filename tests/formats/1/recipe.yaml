version: 1
source: {repo: repo, good: c0, bad: c3}
build:
  steps: ['! grep broken state', 'cp state "$PREFIX"']
probes:
  check: probe.yaml
