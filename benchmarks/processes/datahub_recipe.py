"""Runs a recipe as `datahub ingest` does. Usage: datahub_recipe.py JSON"""

import json
import sys

from datahub.ingestion.run.pipeline import Pipeline

pipeline = Pipeline.create(json.loads(sys.argv[1]), no_progress=True)
pipeline.run()
pipeline.raise_from_status()
