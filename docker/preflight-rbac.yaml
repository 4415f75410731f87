# What PreflightOperator reads, in one namespace: kubectl -n NAMESPACE apply -f docker/preflight-rbac.yaml
# Every task that runs as this ServiceAccount gets the same rights. See docs/preflight.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: omgov-preflight
rules:
  # OOM kills and restarts are in the pods. A Secret that cannot be mounted shows only in an event.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  # Only for kubernetes.db_driver: the chart's RELEASE-metadata Secret, which holds the database's URI.
  # Put your own name here, or delete this rule and skip that check.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [airflow-metadata, openmetadata-dependencies-metadata]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: omgov-preflight
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: omgov-preflight
# The task pods' account, in the releases airflow and openmetadata-dependencies. Put your own name here.
subjects:
  - kind: ServiceAccount
    name: airflow-worker
  - kind: ServiceAccount
    name: openmetadata-dependencies-airflow-worker
