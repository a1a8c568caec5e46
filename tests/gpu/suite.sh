#!/bin/sh
# suite.sh [--small] [TEST...]: the tests that any GPU can take, or the ones named. They need only a
# shell, and shardsim, check-kernels and mpirun on the PATH. Ranks share GPUs where there are too
# few. --small leaves out the sizes that only a real GPU is quick enough for.
# Exits 0 if all pass, 1 if any fails, and 77 if there is no GPU.
set -u
jobs=$(dirname "$0")/jobs
plans=$(dirname "$0")/../plans
size=--large
if [ "${1:-}" = --small ]; then
    size=
    shift
fi

on_gpus() {
    ranks=$1
    shift
    mpirun -np "$ranks" shardsim run "$@" --backend nccl --share-device </dev/null
}

# between TEXT START END: what lies between the first START and the next END.
between() {
    rest=${1#*"$2"}
    printf '%s' "${rest%%"$3"*}"
}

# Fails, saying what was expected, unless TEXT holds every PART.
holds() {
    text=$1
    shift
    for part; do
        case $text in
        *"$part"*) ;;
        *)
            printf 'expected: %s\nin: %s\n' "$part" "$text"
            return 1
            ;;
        esac
    done
}

# job FILE [EXIT]: the GPUs give the simulator's exit status and findings. What is said of free memory
# differs from GPU to GPU, so its figures are compared instead.
job() {
    simulated=$(shardsim check "$1" --json)
    set -- "$1" "${2:-$?}"
    real=$(on_gpus "$(between "$simulated" '"world_size": ' ,)" "$1" --json)
    status=$?
    findings=$(between "$simulated" '"findings": ' '"assumptions"')
    case $findings in *out_of_memory*) findings=${findings%%'"cause"'*} ;; esac
    holds "exit $status $real" "exit $2 " '"backend": "nccl"' "\"findings\": $findings" || return
    [ "$2" -ne 0 ] || holds "$real" '"verified": true' '"measured": {'
}

# stuck RANKS FILE PART...: NCCL gets the calls unmatched, and the run still ends with a finding.
stuck() {
    ranks=$1 file=$2
    shift 2
    said=$(on_gpus "$ranks" "$file" --unchecked --timeout 2 --json 2>&1)
    holds "exit $? $said" "exit 1 " "$@"
}

run_test() {
    case $1 in
    kernels) check-kernels $size ;;
    healthy/*) job "$jobs/$1.yaml" 0 ;;
    failing/*) job "$jobs/$1.yaml" 1 ;;
    plans/*) job "$plans/${1#plans/}.yaml" ;;
    unchecked-ring) stuck 4 "$plans/ring-blocking.yaml" "waited 2 s in recv from rank 3" ;;
    unchecked) stuck 2 "$jobs/failing/hang.yaml" "rank 0 on " "waited 2 s in all_gather, seq " ;;
    *) echo "no such test" && false ;;
    esac
}

if [ $# -eq 0 ]; then
    set -- kernels
    for file in "$jobs"/healthy/*.yaml "$jobs"/failing/*.yaml; do
        name=${file#"$jobs"/}
        set -- "$@" "${name%.yaml}"
    done
    for name in pipeline all-to-all-uneven odd-order ring-grouped two-comms-same-order; do
        set -- "$@" "plans/$name"
    done
    set -- "$@" unchecked unchecked-ring
fi

said=$(on_gpus 1 "$jobs/healthy/one-rank.yaml" 2>&1)
case $said in
*"no NVIDIA driver"* | *"no GPU is visible"*)
    echo "skipped: $said"
    exit 77
    ;;
esac

passed=0 failed=0
for name; do
    if said=$(run_test "$name" 2>&1); then
        passed=$((passed + 1))
        echo "ok    $name"
    else
        failed=$((failed + 1))
        printf 'FAIL  %s\n%s\n' "$name" "$said"
    fi
done
echo "$passed passed, $failed failed"
[ "$failed" -eq 0 ]
