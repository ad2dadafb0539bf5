#!/usr/bin/env bash
# Runs each fuzz target, or the ones named, for a number of seconds, one on each core.
# usage: scripts/fuzz.sh SECONDS [NAME...]
#
# Beside tests/fuzz/fuzz_NAME.c, fuzz_NAME.seeds lists the first inputs as shell patterns relative
# to the repository, one a line, and an optional fuzz_NAME.dict is a libFuzzer dictionary.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "$0")/.."

seconds=$1
shift

fuzz() {
    local target=fuzz_$1 options=()
    local corpus=build/fuzz/corpus/$target log=build/fuzz/$target.log
    mkdir -p "$corpus"
    if [[ -f tests/fuzz/$target.seeds ]]; then
        # Unquoted, so that the shell expands the patterns.
        cp --target-directory="$corpus" $(grep -v '^#' "tests/fuzz/$target.seeds")
    fi
    if [[ -f tests/fuzz/$target.dict ]]; then
        options+=("-dict=tests/fuzz/$target.dict")
    fi
    if ! "build/fuzz/tests/$target" -max_total_time="$seconds" -timeout=20 \
        -artifact_prefix="build/fuzz/$target-" "${options[@]}" "$corpus" >"$log" 2>&1; then
        tail -n 60 "$log"
        echo "$target: FAILED; see $log"
        return 1
    fi
    echo "$target: $(grep '^Done' "$log")"
}

names=("$@")
if ((${#names[@]} == 0)); then
    for source in tests/fuzz/fuzz_*.c; do
        name=${source#tests/fuzz/fuzz_}
        names+=("${name%.c}")
    done
fi
if ((${#names[@]} == 1)); then
    fuzz "${names[0]}"
else
    printf '%s\n' "${names[@]}" | xargs --max-args=1 --max-procs="$(nproc)" scripts/fuzz.sh "$seconds"
fi
