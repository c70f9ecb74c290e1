# Evaluates, compares with the night before, and writes the report. A worse model fails the Job.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: dask-renyi-nightly
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3  # A retry resumes.
      activeDeadlineSeconds: 72000
      podFailurePolicy:
        rules:
          - action: FailJob  # Bad input, or a worse model: another try would say the same.
            onExitCodes: {operator: In, values: [2, 3]}
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget}]
      template:
        metadata:
          labels: {app.kubernetes.io/name: dask-renyi-nightly}
        spec:
          serviceAccountName: dask-renyi
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          volumes: [{name: tmp, emptyDir: {sizeLimit: 2Gi}}]
          containers:
            - name: nightly
              image: dask-renyi
              args:
                - dask-renyi
                - nightly
                - $(REAL)
                - $(GENERATED)
                - --folder=$(RESULTS)
                - --scheduler=$(SCHEDULER)
              envFrom: [{configMapRef: {name: dask-renyi}}, {secretRef: {name: dask-renyi-storage}}]
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {cpu: "1", memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts: [{name: tmp, mountPath: /tmp}]
