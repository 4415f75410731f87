"""Catalogue Kafka's topics over SASL_SSL with SCRAM-SHA-512.

The connection's extras are those of Airflow's Kafka provider: bootstrap.servers, sasl.username and sasl.password.
The brokers' CA comes from a Secret: `kubectl create secret generic kafka-ca --from-file=ca.crt`.
"""

from airflow.sdk import DAG, Param

from airflow_provider_omgov import worker_pod
from airflow_provider_omgov.forms import safety_params
from airflow_provider_omgov.operators import IngestionWorkflowOperator

with DAG(
    "stock_kafka",
    doc_md=__doc__,
    schedule=None,  # once the values here are yours, write: "@daily"
    is_paused_upon_creation=True,
    max_active_runs=1,
    tags=["omgov"],
    params={
        "dry_run": Param(False, type="boolean", title="Dry run", description="Check and connect, and write nothing."),
        "only": Param(None, type=["array", "null"], title="Only", description="One glob a line, on topic names"),
        "service": Param("kafka", type="string", title="Service in OpenMetadata"),
        "conn_id": Param("kafka_default", type="string", title="Kafka connection"),
        "ca_file": Param("/etc/kafka/ca.crt", type="string", title="The brokers' CA"),
        **safety_params("allow_empty"),
    },
    default_args={"retries": 2, "dry_run": "{{ params.dry_run }}", "allow_empty": "{{ params.allow_empty }}"},
) as dag:
    IngestionWorkflowOperator(
        task_id="metadata",
        executor_config=worker_pod(secrets={"kafka-ca": "/etc/kafka"}, cpu=1, memory="1Gi"),
        only="{{ params.only }}",
        config="""
            source:
              type: kafka
              serviceName: {{ params.service | tojson }}
              serviceConnection:
                config:
                  type: Kafka
                  bootstrapServers: ${conn.{{ params.conn_id }}.extra.bootstrap.servers}
                  securityProtocol: SASL_SSL
                  saslMechanism: SCRAM-SHA-512
                  saslUsername: ${conn.{{ params.conn_id }}.extra.sasl.username}
                  saslPassword: ${conn.{{ params.conn_id }}.extra.sasl.password}
                  consumerConfig:
                    ssl.ca.location: {{ params.ca_file | tojson }}
              sourceConfig:
                config:
                  type: MessagingMetadata
                  topicFilterPattern:
                    excludes: [__.*]
        """,
    )
