# Ray's pods take their S3 rights from this account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vnn
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/vnn
---
# The CronJob may create and watch RayJobs, and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vnn-scheduler
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vnn-scheduler
rules:
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [create, delete, get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vnn-scheduler
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vnn-scheduler}
subjects:
  - {kind: ServiceAccount, name: vnn-scheduler}
