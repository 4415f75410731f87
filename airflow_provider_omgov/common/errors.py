"""Errors whose messages are written for people, and hold no secret and no cell value."""


class OmgovError(Exception):
    """An error of this provider. Its message names the thing, the cause and the next step."""


class ConfigurationError(OmgovError):
    """Running again cannot help: an argument, a connection, a permission or an input has to change."""


class UnfitError(ConfigurationError):
    """A table does not fit what the catalog holds. The server, the connection and the bot are all in order."""


class SourceError(OmgovError):
    """A catalog, a bucket or one of their tables could not be read."""


class ContentError(SourceError, ConfigurationError):
    """What a source holds is broken, ambiguous or not supported, so reading it again cannot help."""
