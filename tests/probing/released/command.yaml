command: application --check
good-if: fine
bad-if: broken
skip-if: later
must-print: done
metric: {pattern: 'speed: (\d+)', better: higher}
env: {WITH_UNDERSCORE: "1"}
junit: results.xml
output: {file: out.bin, reference: raw.bin, type: float}
