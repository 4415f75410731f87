"""From Airflow's connections for GCS and Azure to a store's client, without those clouds' heavy providers."""
