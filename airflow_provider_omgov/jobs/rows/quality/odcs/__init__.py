"""Turns a contract in the Open Data Contract Standard 3.x into this provider's contracts and tests."""
