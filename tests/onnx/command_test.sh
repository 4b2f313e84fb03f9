#!/bin/sh
# The tenon program on ONNX models.
set -eu
tenon=$1 here=$(cd "$(dirname "$0")" && pwd)
model=$here/fixtures/classifier.onnx recorded=$here/fixtures/classifier.npz pieces=$here/../../fuzz/seeds/onnx/functions.onnx
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# gives CODE WORDS ARGUMENT...
gives() {
    expected=$1 words=$2 code=0
    shift 2
    "$tenon" "$@" >printed 2>&1 || code=$?
    if [ $code = "$expected" ] && grep -qF -- "$words" printed; then return; fi
    echo "tenon $*: expected $expected and '$words', but got $code and:" && cat printed && exit 1
}
# The first digits of PyTorch's first logit.
logit=$("$tenon" inspect "$recorded" --tensor logits | sed -n '2s/^[^0-9]*\([0-9]*\.[0-9][0-9][0-9]\).*/\1/p')
test -n "$logit"

gives 0 "f32[batch, 2, 4, 4]" inspect "$model"
grep -q '^operator LayerNormalization  *2$' printed
"$tenon" convert "$recorded" in.safetensors --tensor pictures
"$tenon" convert "$recorded" in.npy --tensor pictures
gives 0 "$logit" run "$model" --inputs in.npy
"$tenon" run "$model" --inputs in.safetensors --outputs out.npz
gives 0 "$logit" inspect out.npz --tensor logits
gives 2 "--inputs" run "$model"
gives 3 'no input or weight "logits"' run "$model" --inputs out.npz

gives 2 'the size "batch"' bench "$model"
gives 2 "--sizes needs" bench "$model" --sizes batch
gives 0 "median of 2" bench "$model" --sizes " batch = 2, " --runs 2
gives 0 "f32[5, 3]" explain "$model" --sizes batch=5 --stage "$("$tenon" explain "$model" --sizes batch=5 --stage passes | head -1)"
gives 0 "stablehlo.convolution" print "$model" --sizes batch=1
"$tenon" build "$model" --sizes batch=3
gives 0 "logits = f32[3, 3]" run model.tenon --inputs in.safetensors
grep -qF "$logit" printed
gives 3 'no weight "pictures"' build "$model" --sizes batch=3 --weights in.safetensors
"$tenon" compile "$model" --sizes batch=1 --block weights.bin --vector-bytes 16
grep -q pictures model.h

cp "$pieces" no-ending
gives 0 "median" bench no-ending
gives 4 "depend on its data" compile "$pieces"
head -c 100 "$pieces" >short.ONNX
gives 3 "cut short" inspect short.ONNX
