"""One of OpenMetadata's own connectors, as `metadata ingest` runs it. Usage: stock.py JSON"""

import json
import os
import sys

from metadata.workflow.metadata import MetadataWorkflow

server = {
    "hostPort": f"{os.environ['OPENMETADATA_URL']}/api",
    "authProvider": "openmetadata",
    "storeServiceConnection": False,  # an older server refuses the newer fields of a connection
    "securityConfig": {"jwtToken": os.environ["OPENMETADATA_TOKEN"]},  # any user can read a command line
}
config = json.loads(sys.argv[1]) | {"workflowConfig": {"openMetadataServerConfig": server}}
workflow = MetadataWorkflow.create(config)
workflow.execute()
workflow.stop()
workflow.print_status()
workflow.raise_from_status()
