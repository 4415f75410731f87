# For OpenMetadata's openmetadata-dependencies chart, 1.12. Build the image on OpenMetadata's ingestion
# image, whose plugin and connectors run the agents that its UI schedules. docs/deploying.md has the commands.
airflow:
  # Task pods take their image from these two, and the other components from images.airflow.
  defaultAirflowRepository: &repository airflow-omgov
  defaultAirflowTag: &tag "0.1.0"
  images:
    airflow: {repository: *repository, tag: *tag}
  airflowVersion: "3.1.5"  # the image's

  # MySQLdb's idle connections die unnoticed behind a cloud NAT, and the dag-processor then hangs.
  data:
    metadataConnection: {protocol: mysql+pymysql}

  # Task pods run on any node, so both claims need a storage class that can be ReadWriteMany.
  dags:
    persistence: {enabled: true, accessMode: ReadWriteMany}
  logs:
    persistence: {enabled: true}

  # This replaces the chart's list, so it repeats what the agents need. It leaves out _PIP_ADDITIONAL_REQUIREMENTS,
  # which would run pip in every task's pod to get a FAB provider that suits MySQL. Our image has one.
  env:
    - name: AIRFLOW__API__AUTH_BACKENDS
      value: airflow.api.auth.backend.session,airflow.api.auth.backend.basic_auth
    - name: AIRFLOW__OPENMETADATA_AIRFLOW_APIS__DAG_GENERATED_CONFIGS
      value: /opt/airflow/dags

  # Each key is an AIRFLOW_CONN_* variable.
  extraEnvFrom: |
    - secretRef: {name: omgov-connections}

  volumes:
    - {name: omgov-ca, secret: {secretName: omgov-ca, optional: true}}
  volumeMounts:
    - {name: omgov-ca, mountPath: /etc/omgov/ca, readOnly: true}

  # No resources here: they would also bind the agents' pods, whose needs vary. worker_pod() sets them for each task.
  workers:
    env:
      - {name: CONNECTION_CHECK_MAX_COUNT, value: "0"}  # a task has no use for Airflow's database
      - {name: OPENBLAS_NUM_THREADS, value: "1"}  # NumPy would start one for each of the node's cores
