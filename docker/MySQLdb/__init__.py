"""Not mysqlclient. Airflow refuses any MySQL URI, PyMySQL's too, unless it can import MySQLdb.converters.

install.py puts this into an image that lacks mysqlclient, which has no wheel for Linux.
"""


def __getattr__(name: str) -> None:
    raise AttributeError(f"This image has no mysqlclient (MySQLdb.{name}); start the URI with mysql+pymysql://")
