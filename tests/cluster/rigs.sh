#!/usr/bin/env bash
# The real components that tests/cluster/run starts: hosts, an S3 server and Slurm.
# shellcheck disable=SC2154  # `work`, `tools` and `troupe` are the caller's.

fail() {
  echo "FAILED: $*" >&2
  tail -n 8 "$work"/*.log >&2
  exit 1
}

# await SECONDS COMMAND...
await() {
  local deadline=$((SECONDS + $1))
  until "${@:2}" &>/dev/null; do
    ((SECONDS < deadline)) || fail "waited $1 s for: ${*:2}"
    sleep 0.1
  done
}

# Host N has 10.77.0.N and fd77::N. The bridge, with the S3 server, is 10.77.0.254.
make_hosts() {
  ip link set lo up
  ip link add hub type bridge
  ip address add 10.77.0.254/24 dev hub
  ip link set hub up
  mount -t tmpfs none /run
  local host
  for host in 1 2 3 4 5; do
    ip netns add "host$host"
    ip link add "port$host" master hub up type veth peer name eth0 netns "host$host"
    ip -n "host$host" address add "10.77.0.$host/24" dev eth0
    ip -n "host$host" address add "fd77::$host/64" dev eth0 nodad
    ip -n "host$host" link set eth0 up
    ip -n "host$host" link set lo up
  done
  { cat /etc/hosts && echo "10.77.0.1 first.cluster.test"; } >"$work/hosts"
  mount --bind "$work/hosts" /etc/hosts
}

# filter HOST [RULE]: drops what the rule matches on its way in; without one, nothing.
filter() {
  ip netns exec "host$1" nft -f - <<END
flush ruleset
table inet faults { chain input { type filter hook input priority 0; ${2:+$2 drop;} }; }
END
}

export AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY=planted-s3-secret
export AWS_ENDPOINT_URL=http://10.77.0.254:9000 AWS_EC2_METADATA_DISABLED=true
unset AWS_ENDPOINT_URL_S3 AWS_SESSION_TOKEN AWS_CA_BUNDLE {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

s3() {
  curl --silent --show-error --fail --aws-sigv4 aws:amz:us-east-1:s3 \
    --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
    --header x-amz-content-sha256:UNSIGNED-PAYLOAD "${@:2}" "$AWS_ENDPOINT_URL/$1"
}

# start_s3 [FOLDER WITH CERTIFICATES]
start_s3() {
  MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY MINIO_UPDATE=off \
    MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off "$tools/bin/minio" server --quiet \
    --certs-dir "${1:-$work/no-certificates}" --address 10.77.0.254:9000 "$work/s3" &>"$work/minio.out" &
  s3_pid=$!
  await 60 s3 "" --insecure
}

stop_s3() {
  kill -KILL "$s3_pid"
  wait "$s3_pid" 2>/dev/null || true
}

start_slurm() {
  local home=$work/slurm
  mkdir -p "$home"/{state,spool-slurm-host,spool-gpu-host}
  hostname slurm-host
  printf '10.77.0.254 slurm-host\n10.77.0.5 gpu-host\n' >>"$work/hosts"
  install --mode=600 <(head -c 128 /dev/urandom) "$home/munge.key"
  echo CgroupPlugin=cgroup/v1 >"$home/cgroup.conf"
  printf 'NodeName=gpu-host Name=gpu File=%s\n' /dev/full /dev/zero >"$home/gres.conf"
  export SLURM_CONF=$home/slurm.conf
  cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=slurm-host
SlurmUser=root
AuthInfo=socket=$home/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool-%n
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd-%n.pid
GresTypes=gpu
SchedulerParameters=bf_interval=1
NodeName=slurm-host CPUs=16 RealMemory=64000 Weight=1
NodeName=gpu-host CPUs=16 RealMemory=64000 Weight=2 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
END
  munged --foreground --force --key-file="$home/munge.key" --socket="$home/munge.socket" \
    --pid-file="$home/munge.pid" --seed-file="$home/munge.seed" &>"$home/munge.out" &
  await 30 test -S "$home/munge.socket"
  slurmctld -D &>"$home/slurmctld.out" &
  slurmd -D &>"$home/slurmd.out" &
  ip netns exec host5 unshare --uts sh -c 'hostname gpu-host && exec slurmd -D' &>"$home/gpu-slurmd.out" &
  await 60 slurm_is_idle
}

slurm_is_idle() { [[ $(sinfo --noheader --format=%t) == idle ]]; }
