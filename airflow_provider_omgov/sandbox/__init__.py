"""A test double of OpenMetadata."""
