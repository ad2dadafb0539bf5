#!/usr/bin/env bash
# Installs whatever is missing from one group's lists in setup/.
# usage: scripts/setup.sh build|demo|test|wheel|lint
set -euo pipefail
cd "$(dirname "$0")/.."

group=$1
venv=build/venv

say() { echo "setup: $*" >&2; }

listed() { grep -Ev '^\s*(#|$)' "$1"; }

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

apt_install() {
    if ! command -v apt-get >/dev/null; then
        say "this is not Debian or Ubuntu. Install your system's equivalents of: $*"
        say "then run make again with SKIP_APT=1"
        exit 1
    fi
    local missing=() as_root=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || { say "ask an administrator for: ${missing[*]}"; exit 1; }
        as_root=(sudo)
    fi
    say "installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

need_packages() {
    [[ -n ${SKIP_APT:-} ]] || apt_install "$@"
}

# The environment keeps a copy of each list that it satisfies, so a second run needs no network.
pip_install() {
    local list=$1 installed=$venv/installed-${1##*/}
    cmp -s "$list" "$installed" && return
    if [[ ! -x $venv/bin/pip ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || need_packages python3 python3-venv
        python3 -m venv "$venv"
    fi
    say "installing $list into $venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$list"
    cp "$list" "$installed"
}

is_cuda_13() {
    [[ -x $1/bin/nvcc && (-f $1/include/cupti.h || -f $1/extras/CUPTI/include/cupti.h) ]] &&
        grep -qs '^#define CUDA_VERSION 13' "$1/include/cuda.h"
}

# Points build/cuda at a toolkit, or else at the same files from NVIDIA's wheels.
link_cuda() {
    is_cuda_13 build/cuda && return
    mkdir -p build
    local nvcc folder
    nvcc=$(realpath -q "$(command -v nvcc)" || true)
    for folder in "${CUDA_HOME:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda; do
        if [[ -n $folder ]] && is_cuda_13 "$folder"; then
            ln -sfn "$(realpath "$folder")" build/cuda
            return
        fi
    done
    pip_install setup/pip-cuda.txt
    folder=$(echo "$PWD/$venv"/lib/python3*/site-packages/nvidia/cu13)
    ln -sfn lib "$folder/lib64" # where nvcc looks for the runtime library
    ln -sfn "$folder" build/cuda
}

if [[ -f setup/apt-$group.txt ]]; then
    mapfile -t packages < <(listed "setup/apt-$group.txt")
    need_packages "${packages[@]}"
fi
if [[ -f setup/pip-$group.txt ]]; then
    pip_install "setup/pip-$group.txt"
fi
if [[ $group == build ]]; then
    link_cuda
fi
if [[ $group == test ]] && ! compgen -G 'build/cuda/lib64/libcublasLt.so*' >/dev/null; then
    pip_install setup/pip-cublas.txt
fi
