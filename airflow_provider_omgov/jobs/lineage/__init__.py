"""Adds edges to the lineage graph, beside what people and other tools drew."""
