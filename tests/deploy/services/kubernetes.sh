#!/usr/bin/env bash
# A Kubernetes API server that knows Dask's resources. With no kubelet, no pod starts.
source "$(dirname "$0")/common.sh"
isolate "$@"

secret=$(openssl rand -hex 24)
echo "$secret,tester,1,system:masters" >"$WORK/users.csv"
openssl genrsa -out "$WORK/accounts.key" 2>/dev/null
serve etcd --data-dir "$WORK/etcd"
serve kube-apiserver --etcd-servers=http://localhost:2379 \
    --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
    --cert-dir="$WORK/tls" --token-auth-file="$WORK/users.csv" --authorization-mode=RBAC \
    --service-account-issuer=test --service-account-{key,signing-key}-file="$WORK/accounts.key"

export KUBECONFIG=$WORK/config KUBECACHEDIR=$WORK/cache
cat >"$KUBECONFIG" <<CONFIG
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
users: [{name: test, user: {token: "$secret"}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", certificate-authority: $WORK/tls/apiserver.crt}}]
CONFIG
retry kubectl get --raw /readyz
kubectl create -f "$(find "$TOOLS/operator" -type d -name crds)" >/dev/null
kubectl wait crd --all --for=condition=Established >/dev/null
"$@"
