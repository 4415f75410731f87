"""Signs tokens, and finds the user who makes a request by theirs."""

import time
import uuid

import jwt

from airflow_provider_omgov.sandbox.access import Principal
from airflow_provider_omgov.sandbox.errors import HttpError
from airflow_provider_omgov.sandbox.store import EntityRecord, EntityStore


def issue_token(store: EntityStore, user: EntityRecord, seconds: int | None = None) -> str:
    """Sign a token. A bot has one at a time, so this ends its last one."""
    claims = {
        "iss": "open-metadata.org",
        "sub": user.name,
        "email": user.doc["email"],
        "isBot": user.doc["isBot"],
        "tokenType": "BOT" if user.doc["isBot"] else "OM_USER",
        "iat": int(time.time()),
        "jti": uuid.uuid4().hex,
    }
    token = jwt.encode(claims | ({"exp": claims["iat"] + seconds} if seconds else {}), store.signing_key)
    if user.doc["isBot"]:
        user.attached["token"] = token
    return token


def authenticate(store: EntityStore, header: str) -> Principal:
    """Return the user whose token is in an Authorization header."""
    if not header.startswith("Bearer "):
        raise HttpError(401, "Not Authorized! Token not present")
    token = header.removeprefix("Bearer ")
    try:
        # The server looks at the expiry before the signature.
        jwt.decode(token, options={"verify_signature": False, "verify_exp": True})
        claims = jwt.decode(token, store.signing_key, algorithms=["HS256"])
    except jwt.ExpiredSignatureError:
        raise HttpError(401, "Not Authorized! Expired token!") from None
    except jwt.InvalidTokenError:
        raise HttpError(401, "Not Authorized! Invalid token") from None
    user = store.find("user", claims["sub"])
    if not user or user.deleted or (user.doc["isBot"] and user.attached.get("token") != token):
        raise HttpError(401, "Not Authorized! Invalid token")
    return Principal(store, user)
