"""The agents and runs that a person sees in OpenMetadata."""

from urllib.parse import quote

from tests.support.measuring import EVER

AGENTS = "/services/ingestionPipelines"


def agents_of(admin, service):
    """In the order of their titles, each with its runs from the first to the last."""
    found = admin.ok("GET", f"{AGENTS}?limit=100000")["data"]
    agents = sorted((it for it in found if service in it.get("displayName", "")), key=lambda it: it["displayName"])
    for agent in agents:
        fqn = quote(agent["fullyQualifiedName"], safe="")
        agent |= admin.ok("GET", f"{AGENTS}/name/{fqn}")
        agent["runs"] = admin.ok("GET", f"{AGENTS}/{fqn}/pipelineStatus?{EVER}")["data"][::-1]
    return agents
