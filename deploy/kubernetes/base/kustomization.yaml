apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - account.yaml
  - network-policy.yaml
  - cluster.yaml
  - job.yaml
  - nightly.yaml
configMapGenerator:
  - name: dask-renyi  # Overlays add REAL, GENERATED, RESULTS and any DASK_RENYI_ options.
    literals:
      - SCHEDULER=tcp://dask-renyi-scheduler:8786
      - DASK_RENYI_TIMEOUT=900  # New nodes can take minutes to arrive.
generatorOptions:
  disableNameSuffixHash: true  # Kustomize cannot follow the name into Dask's own resources.
