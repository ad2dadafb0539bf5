#!/usr/bin/env bash
# Traces examples/vectoradd and checks examples/check on a GPU. Without one, it reads recordings.
# It uses the checkout's build if there is one, and otherwise the installed cutracer.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
export PATH=$root/bin:$root/build/cuda/bin:$PATH
folder=$root/build/demo
rm -rf "$folder"
mkdir -p "$folder"
cd "$folder"

show() {
    printf '\n$ %s\n' "${*//$root\//}"
    "$@"
}

can_trace=false
cutracer doctor >/dev/null 2>&1 && can_trace=true

if $can_trace && command -v nvcc >/dev/null; then
    show nvcc -arch=native -lineinfo "$root/examples/vectoradd/vectoradd.cu" -o vectoradd \
        -L"$root/build/cuda/lib"
    show cutracer trace -a proton_instr_histogram -- ./vectoradd
else
    echo "This machine lacks nvcc, or a GPU that can be traced; see \`cutracer doctor\`."
    echo "So this rewrites a real cubin, and then reads what the probes sent on an H200."
    recording=$root/examples/vectoradd/recording.cutrace
    show cutracer rewrite "$root/tests/data/tma_matmul.cubin" -i opcode_only -o probed.cubin
    show cutracer convert "$recording" -o kernel_vecAdd.ndjson
    show cutracer analyze proton-instr-histogram "$recording" -o kernel_vecAdd_hist.csv
fi

show cutracer query kernel_*.ndjson --filter 'warp=31' --tail 8 --fields warp,pc,active_mask,sass
show cutracer reduce kernel_*.ndjson
show head -n 6 kernel_*_hist.csv

# Both commands exit with 1, since the job has an error.
if $can_trace && python3 -c 'import torch, triton' 2>/dev/null; then
    show cutracer check --source-root "$root/examples" -- python3 "$root/examples/check/train.py" ||
        (($? == 1))
else
    printf '\nThis is what `cutracer check -- python examples/check/train.py` found on an H200.\n'
    mkdir cutracer-check
    tar -C cutracer-check -xf "$root/examples/check/recording.tar.gz"
    show cutracer report cutracer-check --source-root "$root/examples" || (($? == 1))
fi
printf '\nThe files are in build/demo.\n'
