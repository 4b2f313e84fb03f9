#!/bin/sh
# Runs the demo on a tiny made-up data set: it learns, resumes to the same bits, and refuses bad input by name.
set -eu
demo=$1
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

bytes() { head -c "$1" /dev/zero | tr '\0' "$2"; }
# Sixteen images: those of class 1 are bright above, and those of class 7 below.
images() {
    printf '\0\0\10\3\0\0\0\20\0\0\0\34\0\0\0\34'
    for _ in 1 2 3 4 5 6 7 8; do bytes 392 '\377' && bytes 784 '\0' && bytes 392 '\377'; done
}
labels() { printf '\0\0\10\1\0\0\0\20\1\7\1\7\1\7\1\7\1\7\1\7\1\7\1\7'; }
images | gzip >train-images-idx3-ubyte.gz
labels | gzip >train-labels-idx1-ubyte.gz
images >t10k-images-idx3-ubyte
labels >t10k-labels-idx1-ubyte

train() { "$demo" --data . --batch 4 --epochs 3 "$@"; }
for backend in native eager; do
    test "$(train --backend $backend --checkpoint whole.safetensors | tail -n 1)" = "test accuracy 1.0000"
    train --backend $backend --steps 6
    train --backend $backend --resume | grep "resuming after step 6"
    cmp whole.safetensors fashion_mnist.safetensors
done

if train --backend xla --checkpoint xla.safetensors >message 2>&1; then
    grep "(xla)" message
    grep "test accuracy 1.0000" message
else
    grep "make xla" message
fi

# A run is killed in the middle of writing a checkpoint, and then whenever it has reported two epochs.
long() { exec "$demo" --data . --batch 4 --epochs 12 "$@"; }
(long --checkpoint unbroken.safetensors) >/dev/null
(long --checkpoint killed.safetensors --steps 4) >/dev/null
(ulimit -c 0 && ulimit -f 8 && long --checkpoint killed.safetensors --resume) >/dev/null && exit 1
test -s killed.safetensors.partial
mkfifo progress
for _ in 1 2 3 4; do
    long --checkpoint killed.safetensors --resume >progress &
    (grep -m 2 '^epoch' && kill -KILL $!) <progress || true
    wait $! || true
done
(long --checkpoint killed.safetensors --resume)
cmp unbroken.safetensors killed.safetensors

refused() {
    words=$1
    shift
    if train "$@" 2>message; then exit 1; fi
    grep "$words" message
}
refused "another --batch" --resume --batch 8
refused "missing.safetensors" --resume --checkpoint missing.safetensors
refused "larger than the training set" --batch 17
refused "positive whole number" --epochs 0
refused "no back end" --backend gpu
refused "not found" --data nowhere
labels | tr '\7' '\12' >t10k-labels-idx1-ubyte
refused "a label is above 9"
labels >t10k-images-idx3-ubyte
refused "t10k-images-idx3-ubyte: not an IDX file of images"
images | gzip | head -c -4 >train-images-idx3-ubyte.gz
refused "train-images-idx3-ubyte.gz: the data is damaged"
