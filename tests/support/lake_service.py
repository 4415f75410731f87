"""A Custom Database service and its metadata agent, as a person makes them in OpenMetadata's UI."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.runs import AGENTS, agents_of

CLASS = "airflow_provider_omgov.connector.LakeSource"


class LakeService:
    def __init__(self, admin, bot, name):
        self.admin, self.bot, self.name = admin, bot, name

    def save(self, options, connection=None, **settings):
        """Save both forms. `connection` holds further fields of the service's, and `settings` are the agent's."""
        config = {"type": "CustomDatabase", "sourcePythonClass": CLASS, "connectionOptions": options}
        self.connection = {"config": config | (connection or {})}
        self.source_config = {"config": {"type": "DatabaseMetadata", **settings}}
        body = {"name": self.name, "serviceType": "CustomDatabase", "connection": self.connection}
        service = self.admin.ok("PUT", "/services/databaseServices", body)
        agent = {
            "name": f"{self.name}_metadata",
            "displayName": self.name,
            "pipelineType": "metadata",
            "service": {"id": service["id"], "type": "databaseService"},
            "sourceConfig": self.source_config,
            "airflowConfig": {},
        }
        self.agent = self.admin.ok("PUT", AGENTS, agent)

    def stored_connection(self):
        return self.admin.ok("GET", f"/services/databaseServices/name/{self.name}")["connection"]

    def server_config(self, **more):
        login = {"authProvider": "openmetadata", "securityConfig": {"jwtToken": self.bot.token}}
        return {"hostPort": f"{self.bot.url}/api", **login, **more}

    def workflow(self, server=None, **workflow_config):
        source = {"serviceConnection": self.connection, "sourceConfig": self.source_config}
        return {
            "source": {"type": "customdatabase", "serviceName": self.name, **source},
            "sink": {"type": "metadata-rest", "config": {}},
            "workflowConfig": {"openMetadataServerConfig": self.server_config(**server or {}), **workflow_config},
            "ingestionPipelineFQN": self.agent["fullyQualifiedName"],
        }

    def run(self, **config):
        """Run the SDK's workflow in this process, and give its state and our step's summary."""
        from metadata.workflow.metadata import MetadataWorkflow

        MetadataWorkflow.create(self.workflow(**config)).execute()
        return self.last_run()

    def run_without_airflow(self, folder, **config):
        """Run `metadata ingest` in a process that cannot import Airflow, and has none of the tests' AWS keys."""
        (site := folder / "no-airflow").mkdir(exist_ok=True)
        (site / "airflow.py").write_text("raise ModuleNotFoundError(\"No module named 'airflow'\", name='airflow')")
        (file := folder / "workflow.json").write_text(json.dumps(self.workflow(**config)))
        environment = {name: it for name, it in os.environ.items() if not name.endswith(("_KEY_ID", "_ACCESS_KEY"))}
        environment["PYTHONPATH"] = os.pathsep.join([str(site), str(Path(__file__).parents[2])])
        command = [Path(sys.executable).with_name("metadata"), "ingest", "-c", file]
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def runs(self):
        [agent] = agents_of(self.admin, self.name)  # so there is no second one
        return agent["runs"]

    def last_run(self):
        run = self.runs()[-1]
        ours, sink = run["status"]
        assert not sink["records"]
        return run["pipelineState"], ours


def failures(step):
    return "\n".join(it["error"] for it in step.get("failures") or ())
