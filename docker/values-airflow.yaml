# For the official Airflow chart, 1.18 and later. docs/deploying.md has the commands, and the Secrets to make first.

# Task pods take their image from here, and ignore images.airflow.
defaultAirflowRepository: airflow-omgov
defaultAirflowTag: "0.1.0"
airflowVersion: "3.3.2"  # the image's

executor: KubernetesExecutor
redis: {enabled: false}

# Your own database. The Secret's key `connection` holds its URI. For MySQL that starts with mysql+pymysql://
postgresql: {enabled: false}
data: {metadataSecretName: airflow-metadata}

# Task pods run on any node, so both claims need a storage class that can be ReadWriteMany.
dags:
  persistence: {enabled: true, accessMode: ReadWriteMany}
logs:
  persistence: {enabled: true, size: 20Gi}

# Each key is an AIRFLOW_CONN_* variable.
extraEnvFrom: |
  - secretRef: {name: omgov-connections}

volumes:
  - {name: omgov-ca, secret: {secretName: omgov-ca, optional: true}}
volumeMounts:
  - {name: omgov-ca, mountPath: /etc/omgov/ca, readOnly: true}

workers:
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {cpu: "1", memory: 1Gi}
  env:
    - {name: CONNECTION_CHECK_MAX_COUNT, value: "0"}  # a task has no use for Airflow's database
    - {name: OPENBLAS_NUM_THREADS, value: "1"}  # NumPy would start one for each of the node's cores
