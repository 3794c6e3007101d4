#!/usr/bin/env bash
# A one-node Slurm in the present folder, for the length of one command. Run it under `unshare --net`, as root.
set -euo pipefail
host="$(hostname -s)"
ip link set lo up
# Name lookup fails unless some other interface has an address.
ip link add near type veth peer name far
ip address add 127.1.0.2/32 dev near
ip link set near up

mkdir -p state spool
export SLURM_CONF="$PWD/slurm.conf"
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=5
SchedulerParameters=batch_sched_delay=0,sched_interval=1
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=low Nodes=ALL PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2 Default=YES
CONF

slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
trap 'scancel --user=root --signal=KILL --full || true; kill $(jobs -p); wait' EXIT
for _ in $(seq 100); do
  sinfo --noheader --format=%T 2>/dev/null | grep -q idle && break
  sleep 0.2
done
"$@"
