"""The only code that knows OpenMetadata's routes, JSON and versions."""
