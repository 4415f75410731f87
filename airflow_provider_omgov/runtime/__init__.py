"""What a running task gets from Airflow: its DAG, its task instance, and the sources behind its connections."""
