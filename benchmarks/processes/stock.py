"""One of OpenMetadata's own workflows, as `metadata ingest` or `metadata profile` runs it. Usage: stock.py JSON"""

import json
import os
import sys

server = {
    "hostPort": f"{os.environ['OPENMETADATA_URL']}/api",
    "authProvider": "openmetadata",
    "storeServiceConnection": False,  # an older server refuses the newer fields of a connection
    "securityConfig": {"jwtToken": os.environ["OPENMETADATA_TOKEN"]},  # any user can read a command line
}
config = json.loads(sys.argv[1]) | {"workflowConfig": {"openMetadataServerConfig": server}}
if "processor" in config:
    from metadata.workflow.profiler import ProfilerWorkflow as Workflow
else:
    from metadata.workflow.metadata import MetadataWorkflow as Workflow

workflow = Workflow.create(config)
workflow.execute()
workflow.stop()
workflow.print_status()
workflow.raise_from_status()
