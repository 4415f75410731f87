"""The moments in which no client can protect an edit, as the server takes no condition on the write that follows.

Nobody else writes in them. A task earns one only by an answered look at the same thing in the request before.
"""

import re

_WINDOWS = [
    # Drawing or deleting an edge
    (r"GET \S*/lineage/getLineageEdge/([^/]+)/([^/?]+)", r"(PUT|DELETE) \S*/lineage.*{0}.*{1}"),
    # Retiring a renamed table, whose edges may have changed
    (r"GET \S*/lineage/table/([^/?]+)", r"DELETE \S*/tables/{0}\?"),
    # Making what another run may have just made
    (r"GET \S*/tables/name/\S*\.([^.?]+)\?", r"PUT \S*/tables/bulk.*{0}"),
    (r"GET \S*/testCases/name/\S*\.([^.?]+)", r"PUT \S*/testCases\W.*{0}"),
    (r"GET \S*/dataContracts/entity\?entityId=([^&]+)", r"PUT \S*/dataContracts\W.*{0}"),
]


def is_last_moment(previous, method, subject):
    for look, write in _WINDOWS if previous else ():
        found = re.match(look, " ".join(previous))
        if found and re.match(write.format(*map(re.escape, found.groups())), f"{method} {subject}"):
            return True
    return False


def is_about_to_draw(method, fault, status):
    """After the SDK's request about an edge. Its other threads read on meanwhile, and it repeats a lost write."""
    return bool(fault) if method == "PUT" else method == "GET" and status == 404
