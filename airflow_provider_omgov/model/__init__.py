"""Declarations, plans and reports. Nothing here does I/O or imports another layer."""
