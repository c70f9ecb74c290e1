# A standing cluster that grows with the work. The nightly job uses it.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: dask-renyi
spec:
  worker:
    replicas: 2
    spec:
      serviceAccountName: dask-renyi
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: tmp, emptyDir: {sizeLimit: 2Gi}}]
      containers:
        - name: worker
          image: dask-renyi
          args:
            [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --memory-limit, 4GiB, --no-dashboard]
          envFrom: [{configMapRef: {name: dask-renyi}}, {secretRef: {name: dask-renyi-storage}}]
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {cpu: "1", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
  scheduler:
    spec:
      serviceAccountName: dask-renyi
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: tmp, emptyDir: {sizeLimit: 2Gi}}]
      containers:
        - name: scheduler
          image: dask-renyi
          args: [dask, scheduler]
          envFrom: [{configMapRef: {name: dask-renyi}}]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe: {httpGet: {path: /health, port: http-dashboard}}
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: dask-renyi, dask.org/component: scheduler}
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
---
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: dask-renyi
spec:
  cluster: dask-renyi
  minimum: 2
  maximum: 32
