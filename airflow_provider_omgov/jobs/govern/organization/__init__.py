"""Teams, domains, data products, classifications and tags, and the owners and descriptions of services."""
