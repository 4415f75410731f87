# A worker image. From the project's root: docker build -f docker/Dockerfile -t airflow-omgov .
ARG AIRFLOW_VERSION=3.3.2
FROM apache/airflow:${AIRFLOW_VERSION}
COPY --chown=airflow:root pyproject.toml README.md LICENSE /tmp/omgov/
COPY --chown=airflow:root airflow_provider_omgov /tmp/omgov/airflow_provider_omgov
COPY --chown=airflow:root dags /tmp/omgov/dags
COPY --chown=airflow:root constraints /tmp/omgov/constraints
RUN pip install --no-cache-dir --constraint "/tmp/omgov/constraints/airflow-${AIRFLOW_VERSION%.*}.txt" /tmp/omgov
