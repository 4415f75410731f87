"""Recognises keys, tokens and passwords by their form."""

import re
from typing import Any

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

# Only their patterns are used: the detectors themselves can send a secret to its service, to try it.
# Those for Artifactory, Telegram and random-looking text are left out, as ordinary words and ids match them.
_SECRET_TYPES = (
    "AWS Access Key",
    "Azure Storage Account access key",
    "Discord Bot Token",
    "GitHub Token",
    "GitLab Token",
    "JSON Web Token",
    "Mailchimp Access Key",
    "NPM tokens",
    "OpenAI Token",
    "Private Key",
    "PyPI Token",
    "SendGrid API Key",
    "Slack Token",
    "Square OAuth Secret",
    "Stripe Access Key",
    "Twilio API Key",
)
_MORE = (
    r"(?<!http)(?<!https)://[^\s/:@]*:[^\s\"]+@",  # a URI with a password, whatever characters that has
    r"://[^\s/:@]*:(?!\d*[/?#])[^\s\"]+@",  # on the web, that could be a port and then a path
    r"jdbc:oracle:\w+:\w+/\S+@|\w:\S+@tcp\(",
    r"--password \S|(?i:identified by|\bpassword) '",  # a command, or SQL
    r"\bAIza[\w-]{35}|\bya29\.[\w-]{20}",  # Google
    r"\b(?:github_pat_|sk-ant-|sk-proj-|[rs]k_test_|hvs\.)[\w-]{20}|\bhf_[A-Za-z]{34}\b",
    r"\b[Bb]earer (?=[\w.~+/-]*\d)[\w.~+/-]{16}",
    r"[?&](?:sig|X-Amz-Signature|X-Goog-Signature)=[\w%+/]{16}",  # a signed URL
    r"BEGIN ENCRYPTED PRIVATE KEY",
    r"\$(?:2[aby]\$\d\d|argon2(?:i|d|id)|scrypt|6)\$\S{16}|\bpbkdf2_sha\d+\$",  # a password's hash
)
_DETECTORS: dict[str, Any] = get_mapping_from_secret_type_to_class()
_PATTERNS = [*(pattern for kind in _SECRET_TYPES for pattern in _DETECTORS[kind]().denylist), *map(re.compile, _MORE)]


def holds_secret(text: str) -> bool:
    return any(pattern.search(text) for pattern in _PATTERNS)
