# Starts infra/rayjob.yaml each night. Its Job fails if the run does: alert on that.
# First: kubectl create configmap vnn-rayjob --from-file=infra/rayjob.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: vnn-nightly
spec:
  schedule: "17 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 0 # the RayJob has its own retries
      template:
        spec:
          serviceAccountName: vnn-scheduler
          restartPolicy: Never
          volumes:
            - name: rayjob
              configMap: {name: vnn-rayjob}
          initContainers: # one step each, because the image has no shell
            - name: start
              image: registry.k8s.io/kubectl:v1.34.0
              args: [replace, --force, --filename=/vnn/rayjob.yaml]
              volumeMounts:
                - {name: rayjob, mountPath: /vnn}
            - name: wait
              image: registry.k8s.io/kubectl:v1.34.0
              args: [wait, rayjob/vnn-nightly, "--for=jsonpath={.status.endTime}", --timeout=21h]
          containers:
            - name: outcome
              image: registry.k8s.io/kubectl:v1.34.0
              args:
                - wait
                - rayjob/vnn-nightly
                - "--for=jsonpath={.status.jobStatus}=SUCCEEDED"
                - --timeout=10s
