"""The jobs. Each compares its spec with the catalog and builds a plan, which `engine.runner` applies."""
