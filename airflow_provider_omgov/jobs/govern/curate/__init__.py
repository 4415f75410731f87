"""Owners, descriptions, tiers and other values, from one selector or from the rules of a rule set."""
