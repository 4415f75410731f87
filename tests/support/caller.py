"""Calls the REST API of the server under test, sharing no code with the provider's client."""

import base64
import json
from dataclasses import dataclass
from urllib.parse import quote

import requests


@dataclass
class Answer:
    """The parts of a `requests` response that tests use, for callers that send requests another way."""

    status_code: int
    text: str

    @property
    def ok(self):
        return self.status_code < 400

    def json(self):
        return json.loads(self.text)


class Caller:
    """Someone with a token. `url` is the server's, without /api. People also have an `id` and a `name`."""

    def __init__(self, url, token):
        self.url = url
        self.token = token

    @classmethod
    def log_in(cls, url, name, password):
        body = {"email": f"{name}@open-metadata.org", "password": base64.b64encode(password.encode()).decode()}
        reply = requests.post(f"{url}/api/v1/users/login", json=body, timeout=60)
        reply.raise_for_status()
        return cls(url, reply.json()["accessToken"])

    def __call__(self, method, path, body=None, headers=None):
        kind = "application/json-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind, **(headers or {})}
        with requests.Session() as session:
            session.trust_env = False  # looking for proxies takes longer than the request
            return session.request(method, f"{self.url}/api/v1{path}", json=body, headers=headers, timeout=60)

    def ok(self, method, path, body=None, headers=None):
        reply = self(method, path, body, headers)
        assert reply.ok, reply.text
        return reply.json() if reply.text else None

    def new_token(self, bot, life="Unlimited"):
        """End a bot's token and return the next. It is read back, as some servers answer with it encrypted."""
        self.ok("PUT", f"/users/generateToken/{bot['id']}", {"JWTTokenExpiry": life})
        return self.ok("GET", f"/users/token/{bot['id']}")["JWTToken"]

    def table(self, table, fields="tags,columns"):
        """Read a table again, given it or its FQN."""
        fqn = table if isinstance(table, str) else table["fullyQualifiedName"]
        return self.ok("GET", f"/tables/name/{quote(fqn, safe='')}?fields={fields}")
