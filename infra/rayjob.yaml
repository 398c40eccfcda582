# One nightly run on a cluster of its own, which KubeRay (1.6 or later) deletes afterwards.
# For another job, change `entrypoint`. The spot label is Karpenter's.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: vnn-nightly
spec:
  entrypoint: vnn nightly
  backoffLimit: 2 # a new attempt goes on from the last commit
  activeDeadlineSeconds: 72000
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 120
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          serviceAccountName: vnn
          restartPolicy: Never
          containers:
            - name: ray-head
              image: registry.example.com/vnn:0.1.0
              env:
                - {name: VNN_STORE, value: "s3://example-vnn/store"}
                # The most that the groups below add up to. Ray does not tell a job.
                - {name: VNN_MAX_CPUS, value: "280"}
                - {name: VNN_MAX_GPUS, value: "2"}
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: cpu-spot
        replicas: 0
        minReplicas: 0
        maxReplicas: 20
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: vnn
            restartPolicy: Never
            nodeSelector:
              karpenter.sh/capacity-type: spot
            containers:
              - name: ray-worker
                image: registry.example.com/vnn:0.1.0
                resources:
                  limits: {cpu: "14", memory: 28Gi}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 2
        labels:
          vnn/render: never # or a long queue of files would start these pods too
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: vnn
            restartPolicy: Never
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: registry.example.com/vnn:0.1.0
                resources:
                  limits: {cpu: "7", memory: 28Gi, nvidia.com/gpu: "1"}
