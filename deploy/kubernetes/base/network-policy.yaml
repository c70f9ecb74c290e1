# Whoever reaches a Dask scheduler or worker can run code on it, with its credentials.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dask-renyi
spec:
  podSelector:
    matchExpressions:  # The operator puts this label on every pod that it makes.
      - {key: dask.org/cluster-name, operator: In, values: [dask-renyi, dask-renyi-once]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: dask.org/cluster-name, operator: In, values: [dask-renyi, dask-renyi-once]}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: dask-renyi-nightly}
    - from:  # The operator asks the scheduler how many workers it wants.
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
          podSelector:
            matchLabels: {app.kubernetes.io/name: dask-kubernetes-operator}
      ports:
        - {port: 8786}
        - {port: 8787}
