"""Restrictions, which hide assets from users and teams."""
