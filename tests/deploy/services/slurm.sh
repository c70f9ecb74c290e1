#!/usr/bin/env bash
# A Slurm cluster of one node, which claims more cores than it has so that jobs overlap.
source "$(dirname "$0")/common.sh"
isolate "$@"
hostname localhost
ip address add 127.0.0.2/8 dev lo  # Slurm resolves no name on a host with only 127.0.0.1.

(umask 077 && openssl rand 256 >"$WORK/munge.key")
serve munged --foreground --force --socket="$WORK/munge" --key-file="$WORK/munge.key" \
    --pid-file="$WORK/munge.pid" --seed-file="$WORK/munge.seed"
retry test -S "$WORK/munge"

export SLURM_CONF=$WORK/slurm.conf
printf '%s\n' ClusterName=test 'SlurmctldHost=localhost(127.0.0.1)' SlurmUser=root "AuthInfo=socket=$WORK/munge" \
    "StateSaveLocation=$WORK" "SlurmdSpoolDir=$WORK" MailProg=/bin/true \
    "SlurmctldPidFile=$WORK/controller.pid" "SlurmdPidFile=$WORK/node.pid" \
    ProctrackType=proctrack/linuxproc SelectType=select/cons_tres SelectTypeParameters=CR_CPU_Memory \
    SlurmdParameters=config_overrides 'NodeName=localhost NodeAddr=127.0.0.1 CPUs=6 RealMemory=20000' \
    'PartitionName=all Nodes=ALL Default=YES' >"$SLURM_CONF"
serve slurmctld -D
serve slurmd -D
retry sh -c 'sinfo --noheader --format=%T | grep -x idle'
"$@"
