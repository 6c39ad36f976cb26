#!/usr/bin/env bash
# Kills and suspends random nodes of a sync job in processes mode. Every run must end with the
# model of an undisturbed one.
#
#   tests/apps/soak.sh [SIGNALS] [SEED]
set -euo pipefail
cd "$(dirname "$0")/../.."
wanted=${1:-200}
RANDOM=${2:-0}
longest_run_s=600
scratch=$(mktemp -d)
job=
trap '[[ -z $job ]] || kill -KILL "$job"; rm -rf "$scratch"' EXIT

train=(build/bin/troupe run examples/mnist-small.yaml --mode processes
  --set data.dir=/usr/share/datasets/fashion-mnist --set train.epochs=3 --set train.device=cpu
  --set train.consistency=sync --set 'cluster={workers: 3, shards: 2, threads: 1}'
  --set checkpoint.every_seconds=0.3)

fail() {
  tail -n 20 "$out.log"
  echo "soak: $1" >&2
  exit 1
}

outcome() { grep -E '"(state|samples|model_digest)"' "$1/summary.json" | xargs; }
pause_up_to_ms() { sleep "$((RANDOM % $1))e-3"; }

# Signals a random child that has the role, if there is one just now.
signal() {
  local pids
  mapfile -t pids < <(pgrep --parent "$job" --full "child $2 ")
  [[ ${#pids[@]} -gt 0 ]] || return 0
  local pid=${pids[RANDOM % ${#pids[@]}]}
  kill "-$1" "$pid" 2>/dev/null || return 0
  sent[$1 $2]=$((${sent[$1 $2]:-0} + 1))
  total=$((total + 1))
  # Half of the suspended come back by themselves. The rest are left to the supervisor.
  if [[ $1 == STOP ]] && ((RANDOM % 2)); then
    pause_up_to_ms 2500
    kill -CONT "$pid" 2>/dev/null || true
  fi
}

out=$scratch/undisturbed
"${train[@]}" --out "$out" >"$out.log" 2>&1 || fail "the undisturbed run failed"
expected=$(outcome "$out")

signals=(KILL KILL STOP)
roles=(worker shard coordinator)
declare -A sent
total=0
for ((run = 1; total < wanted; ++run)); do
  out=$scratch/$run
  deadline=$((SECONDS + longest_run_s))
  "${train[@]}" --out "$out" >"$out.log" 2>&1 &
  job=$!
  while pause_up_to_ms 2500 && kill -0 "$job" 2>/dev/null; do
    ((SECONDS < deadline)) || fail "run $run hangs"
    if ((total < wanted)); then signal "${signals[RANDOM % 3]}" "${roles[RANDOM % 3]}"; fi
  done
  wait "$job" && status=0 || status=$?
  job=
  ((status == 0)) || fail "run $run exited with $status"
  [[ $(outcome "$out") == "$expected" ]] || fail "run $run gave $(outcome "$out"), not $expected"
  echo "run $run gave the same model; $total signals so far"
done
for kind in "${!sent[@]}"; do echo "SIG$kind: ${sent[$kind]}"; done | sort
