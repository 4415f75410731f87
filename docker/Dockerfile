# The image for every Airflow component. From the project's root:
#   docker build -f docker/Dockerfile -t airflow-omgov:0.1.0 .
# docs/deploying.md explains the arguments.
ARG AIRFLOW_VERSION=3.3.2
ARG BASE_IMAGE=apache/airflow:slim-${AIRFLOW_VERSION}-python3.11
FROM ${BASE_IMAGE}

# Each task starts a new Python in a new pod, so whatever is not compiled here is compiled for every task.
# With -S, root imports nothing from site-packages, and so leaves no folder there that pip could not remove.
USER 0
RUN python -S -m compileall -qq -j 0 -x site-packages "$(python -S -c 'import os; print(os.path.dirname(os.__file__))')" || true

# A number, since Kubernetes cannot tell that a name is not root.
USER 50000
ARG CONNECTORS=""
COPY --chown=50000:0 . /tmp/omgov
RUN python /tmp/omgov/docker/install.py "${CONNECTORS}" && rm -rf /tmp/omgov
