"""Turns a workbook into rows of text. It runs in a process of its own, which must start quickly: import little."""
