def server_root(url: str) -> str:
    """OpenMetadata's URL without the path of its API, which people often include."""
    return url.strip().rstrip("/").removesuffix("/api/v1").removesuffix("/api")
