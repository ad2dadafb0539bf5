#!/usr/bin/env bash
# Runs the linters, all of them even if one fails, or only the ones named.
# usage: scripts/lint.sh [clang_format|clang_tidy|includes|ruff|mypy|format]...
set -uo pipefail
cd "$(dirname "$0")/.." || exit

tools=build/venv/bin

# Runs a command on the project's files that match git pathspecs: on_files PATTERN... -- XARGS...
on_files() {
    local patterns=()
    while [[ $1 != -- ]]; do
        patterns+=("$1")
        shift
    done
    git ls-files -z --cached --others --exclude-standard -- "${patterns[@]}" |
        xargs -0 --no-run-if-empty "${@:2}"
}

run_clang_format() {
    on_files '*.c' '*.h' '*.cu' '*.cuh' -- clang-format --dry-run --Werror
}

run_clang_tidy() {
    on_files '*.c' -- -n 4 -P "$(nproc)" clang-tidy --quiet -p build/release 2>&1 |
        sed -E '/^[0-9]+ warnings? generated/d'
}

run_includes() {
    "$tools/python" scripts/lint_includes.py
}

run_ruff() {
    "$tools/ruff" check --quiet && "$tools/ruff" format --check --quiet
}

run_mypy() {
    on_files '*.py' ':!tests' -- "$tools/mypy"
}

run_format() {
    on_files '*.c' '*.h' '*.cu' '*.cuh' -- clang-format -i && "$tools/ruff" format --quiet
}

(($# > 0)) || set -- clang_format includes ruff mypy clang_tidy
status=0
for linter in "$@"; do
    if "run_$linter"; then
        echo "$linter: ok"
    else
        echo "$linter: FAILED"
        status=1
    fi
done
exit $status
