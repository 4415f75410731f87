"""Owners and their tables, with tiers, tests and profiles, in one service."""

from urllib.parse import quote

from tests.support.catalog import Catalog
from tests.support.payloads import column, label, now, ref

DAY = 86_400_000
CASES = "/dataQuality/testCases"


class Estate(Catalog):
    def __init__(self, admin, service):
        super().__init__(admin, service)
        admin.ok("PUT", "/services/databaseServices", {"name": service, "serviceType": "CustomDatabase"})
        admin.ok("PUT", "/databases", {"name": "default", "service": service})
        self.schema("sales")

    def schema(self, name, owners=()):
        body = {"name": name, "database": f"{self.service}.default", "owners": list(owners)}
        self.admin.ok("PUT", "/databaseSchemas", body)

    def address(self, role):
        return f"{role}.{self.service}@example.com"

    def user(self, role, **fields):
        body = {"name": f"{role}.{self.service}", "email": self.address(role), **fields}
        return ref(self.admin.ok("PUT", "/users", body), "user")

    def team(self, role, members=(), **fields):
        body = {"name": f"{role}-{self.service}", "teamType": "Group", "users": [it["id"] for it in members], **fields}
        return ref(self.admin.ok("POST", "/teams", body), "team")

    def add(self, key, *owners, tier=None, **fields):
        schema, _, name = key.partition(".")
        body = {"name": name, "databaseSchema": f"{self.service}.default.{schema}", "columns": [column("id")]}
        tags = [label(f"Tier.Tier{tier}")] if tier else []
        return self.admin.ok("PUT", "/tables", body | {"owners": list(owners), "tags": tags} | fields)

    def topic(self, name, *owners, tier=None):
        service = f"{self.service}_kafka"
        self.admin.ok("PUT", "/services/messagingServices", {"name": service, "serviceType": "CustomMessaging"})
        body = {"name": name, "service": service, "partitions": 1, "owners": list(owners)}
        tags = [label(f"Tier.Tier{tier}")] if tier else []
        return self.admin.ok("PUT", "/topics", body | {"tags": tags})["fullyQualifiedName"]

    def result(self, key, *statuses, message="it ran"):
        """Post results of the table's one test, and give that test's FQN."""
        fqn = self.add_test(key, "id")["fullyQualifiedName"]
        for age, status in zip(range(len(statuses), 0, -1), statuses, strict=True):
            body = {"timestamp": now() - age * 1000, "testCaseStatus": status, "result": message}
            self.admin.ok("POST", f"{CASES}/testCaseResults/{quote(fqn, safe='')}", body)
        return fqn

    def incident(self, test, state, **details):
        body = {"testCaseReference": test, "testCaseResolutionStatusType": state}
        body |= {"testCaseResolutionStatusDetails": details} if details else {}
        self.admin.ok("POST", f"{CASES}/testCaseIncidentStatus", body)

    def profiles(self, key, rows_by_age):
        """By days ago. Each row takes 1 KiB."""
        table = self.table(key)
        for days, rows in rows_by_age.items():
            profile = {"timestamp": now() - days * DAY, "rowCount": rows, "sizeInByte": rows * 1024}
            self.admin.ok("PUT", f"/tables/{table['id']}/tableProfile", {"tableProfile": profile})
