#!/bin/sh
# A tiny made-up model. The similarities are PyTorch's, for pieces that tests/onnx/make_fixtures.py spells out.
set -eu
model=$(dirname "$0")/../onnx/fixtures/encoder.onnx
vocabulary=$(mktemp)
trap 'rm "$vocabulary"' EXIT
for ending in '\n' '\r\n'; do
    printf "%s$ending" '[PAD]' '[UNK]' '[CLS]' '[SEP]' the cat '##s' cafe , ! >"$vocabulary"
    test "$("$1" "$model" "$vocabulary" "The  CATS" "Café, zebra!!" "" | cut -c 1-6 | xargs)" = "0.9828 0.9337"
done
"$1" missing.onnx "$vocabulary" a b 2>&1 | grep "missing.onnx"
