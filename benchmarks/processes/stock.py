"""One of OpenMetadata's own workflows, as `metadata ingest` or `metadata profile` runs it. Usage: stock.py JSON"""

import json
import sys

config = json.loads(sys.argv[1])
if "processor" in config:
    from metadata.workflow.profiler import ProfilerWorkflow as Workflow
else:
    from metadata.workflow.metadata import MetadataWorkflow as Workflow

workflow = Workflow.create(config)
workflow.execute()
workflow.stop()
workflow.print_status()
workflow.raise_from_status()
