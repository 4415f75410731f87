from pymysql.converters import conversions
from pymysql.converters import escape_datetime as DateTime2literal

__all__ = ["DateTime2literal", "conversions"]
