"""Readers list a source's tables, describe them and read their rows. They know nothing of Airflow."""
