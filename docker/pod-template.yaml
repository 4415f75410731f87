# For [kubernetes_executor] pod_template_file. The Helm values here make the chart write an equivalent one.
apiVersion: v1
kind: Pod
metadata:
  name: omgov-worker
  labels: {tier: airflow, component: worker}
spec:
  restartPolicy: Never
  serviceAccountName: airflow-worker
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 50000
    runAsGroup: 0
    fsGroup: 0
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: base
      image: airflow-omgov:0.1.0
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      resources:
        requests: {cpu: "1", memory: 1Gi}
        limits: {cpu: "1", memory: 1Gi}
      env:
        - {name: AIRFLOW__CORE__EXECUTION_API_SERVER_URL, value: "http://airflow-api-server:8080/execution/"}
        - {name: AIRFLOW__CORE__LOAD_EXAMPLES, value: "false"}
        # A task has no use for Airflow's database, so the entrypoint need not wait for it.
        - {name: CONNECTION_CHECK_MAX_COUNT, value: "0"}
        # NumPy would start a thread for each of the node's cores.
        - {name: OPENBLAS_NUM_THREADS, value: "1"}
      envFrom:
        - secretRef: {name: omgov-connections}
      volumeMounts:
        - {name: dags, mountPath: /opt/airflow/dags, readOnly: true}
        - {name: logs, mountPath: /opt/airflow/logs}
        - {name: ca, mountPath: /etc/omgov/ca, readOnly: true}
        - {name: scratch, mountPath: /tmp}
  volumes:
    - {name: dags, persistentVolumeClaim: {claimName: airflow-dags}}
    # The API server mounts this too, and so shows a task's log after its pod is gone.
    - {name: logs, persistentVolumeClaim: {claimName: airflow-logs}}
    - {name: ca, secret: {secretName: omgov-ca, optional: true}}
    # Profiles and tests copy a table here. It ends with the pod.
    - {name: scratch, emptyDir: {}}
