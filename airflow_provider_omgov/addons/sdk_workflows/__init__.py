"""Runs OpenMetadata's own workflows. Their process imports this package, and must not import Airflow."""
