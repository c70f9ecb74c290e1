apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: evaluations
resources:
  - ../base
images:
  - name: dask-renyi
    newName: your-registry/dask-renyi
    newTag: 0.1.0
configMapGenerator:
  - name: dask-renyi
    behavior: merge
    literals:
      - REAL=s3://embeddings/real.zarr
      - GENERATED=s3://embeddings/generated.zarr
      - RESULTS=s3://embeddings/evaluations
      - DASK_RENYI_BASELINES=frechet,density,coverage
