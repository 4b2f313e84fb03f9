#!/bin/sh
# data_parallel.sh PROGRAM [mpi]: on made-up data, two replicas train as the demo does with their batches together.
# With MPI, a job whose rank is killed ends with an error, and resumes to the bits of an unbroken one.
set -eu
program=$1 demo=$(dirname "$1")/fashion_mnist has_mpi=${2-}
here=$(cd "$(dirname "$0")" && pwd)
. "$here/../mpi/settings.sh"
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT
helper() { python3 -B "$here/data_parallel_files.py" "$@"; }

helper write
flags="--data . --batch 8 --epochs 10"
"$demo" $flags --checkpoint alone.safetensors
"$program" devices $flags --checkpoint devices.safetensors | grep "(native)"
helper compare alone.safetensors devices.safetensors

if TENON_CPU_DEVICES=3 "$program" devices $flags 2>message; then exit 1; fi
grep "multiple of the number of replicas" message

test -n "$has_mpi" && test -z "${TENON_TEST_EMULATOR-}" || exit 0
ranks 2 "$program" mpi $flags --checkpoint ranks.safetensors
cmp devices.safetensors ranks.safetensors

# Each rank notes its process. Rank 0 writes its reports to a pipe that is full after the second, so it waits there with
# a checkpoint saved and the job unfinished, until a rank is killed.
for victim in 1 0; do
    mkfifo reports
    exec 3<>reports
    helper fill reports
    (until test -e fashion_mnist.safetensors || test ! -p reports; do sleep 0.05; done
     kill -KILL "$(cat rank$victim.pid)") &
    killer=$!
    if ranks 2 sh -c 'echo $$ >rank$OMPI_COMM_WORLD_RANK.pid && exec "$@" >reports' sh "$program" mpi $flags 2>message
    then exit 1; fi
    rm reports
    wait $killer
    grep "rank $victim .* exited on signal 9" message
    ranks 2 "$program" mpi $flags --resume >output
    grep "resuming after step" output
    grep "^epoch 10" output
    cmp ranks.safetensors fashion_mnist.safetensors
    rm fashion_mnist.safetensors
done

if ranks 2 "$program" mpi $flags --resume 2>message; then exit 1; fi
grep "fashion_mnist.safetensors" message
