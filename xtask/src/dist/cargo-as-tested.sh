#!/bin/sh
# Stands in for cargo while maturin packs the debug binary.
#
# maturin builds one package, whose libraries have other features than in the tests, so most of them
# would be compiled again. Asking for the workspace's examples selects the features of the tests.
if [ "$1" = rustc ]; then
  set -- build --workspace --bin paysluice --examples --locked --message-format json-render-diagnostics
fi
exec cargo "$@"
