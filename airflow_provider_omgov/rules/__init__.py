"""Rule sets: from a folder of YAML files to the specs of one run."""
