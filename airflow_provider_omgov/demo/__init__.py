"""`omgov demo`. Airflow runs in other processes, because importing it here would read the user's own settings."""
