# Shared by the scripts that start a real service, run their arguments beside it, and stop it.
# They need root on Debian. Each runs in its own network and process namespaces, so nothing
# outside can be reached, no port clashes, and every process ends with the script.
set -euo pipefail
TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/dask-renyi-test-services
export PATH=$TOOLS/env/bin:$PATH

isolate() {
    if [[ -z ${WORK:-} ]]; then
        WORK=$(mktemp -d)
        export WORK
        trap 'rm -rf "$WORK"' EXIT
        unshare --net --uts --pid --mount-proc --fork --kill-child bash "$0" "$@"
        exit
    fi
    ip link set lo up
}

serve() {
    "$@" >>"$WORK/services.log" 2>&1 &
}

retry() {
    for _ in $(seq 120); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.5
    done
    echo "gave up waiting for: $*" >&2
    tail -n 30 "$WORK/services.log" >&2
    return 1
}
