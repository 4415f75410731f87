"""Reads the rows of a plan or a report."""

import re

_OF_PEOPLE = re.compile(r"((?:overwrites|restores) the [^;]*) that a person or another tool set")


def of_people(changes):
    """What the rows say of people's values, as in `overwrites the description`."""
    return [said for change in changes for said in _OF_PEOPLE.findall(change.detail)]
