# No pod here calls the Kubernetes API: the Dask operator does the scaling. So the least
# privilege is an account with no role bound to it, and no token mounted.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: dask-renyi
automountServiceAccountToken: false
