#!/usr/bin/env bash
# Install the services: Slurm and buildah from Debian, Kubernetes and SeaweedFS from conda-forge.
source "$(dirname "$0")/common.sh"

if ! hash slurmctld slurmd sbatch munged buildah debootstrap ip 2>/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        slurmctld slurmd slurm-client munge buildah debootstrap iproute2 >/dev/null
fi
if ! hash kube-apiserver kubectl etcd weed 2>/dev/null; then
    hash micromamba || { echo "install micromamba first" >&2; exit 1; }
    micromamba create -q -y -p "$TOOLS/env" -c conda-forge \
        kubernetes-server kubernetes-client etcd seaweedfs
fi
[[ -d $TOOLS/operator ]] || python3 -m pip install -q --no-deps --target "$TOOLS/operator" dask-kubernetes

# A stand-in for python:slim, for machines that reach no image registry.
if [[ ! -f $TOOLS/base.tar ]]; then
    root=$(mktemp -d)
    trap 'rm -rf --one-file-system "$root"' EXIT
    chmod 755 "$root"
    release=$(source /etc/os-release && echo "$VERSION_CODENAME")
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" | sort -u | sed -n 1p)
    unshare --mount debootstrap --variant=minbase \
        --include=ca-certificates,python-is-python3,python3-pip,python3-venv "$release" "$root" "$mirror" >/dev/null
    tar -C "$root" --exclude='*.deb' -cf "$TOOLS/base.tar.partial" .
    mv "$TOOLS/base.tar.partial" "$TOOLS/base.tar"
fi
