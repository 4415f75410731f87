"""Recognises values by their form: secrets, e-mail addresses, phone, card and identity numbers, and IBANs."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import phonenumbers
from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from email_validator import EmailNotValidError, validate_email
from stdnum import iban, luhn
from stdnum.cn import ric
from stdnum.exceptions import ValidationError
from stdnum.kr import rrn
from stdnum.us import ssn

from airflow_provider_omgov.sources.detection.escapes import Span

PHONE_REGIONS = ("KR", "US", "JP", "CN", "GB", "DE", "FR", "IN", "BR", "RU")
# Visa, Mastercard, American Express, Diners, JCB, Discover and UnionPay, each at its own length.
_CARD = re.compile(r"(4|5[1-5]|2[2-7]|35|6[0245])\d+(?<=^\d{16})|3[47]\d{13}|3[068]\d{12}|62\d{17}")
_GAP = r"[\s./_-]{1,3}"
_NEEDLESS_DECIMALS = re.compile(r"(?<=^\d{10})(\d*)\.0+$")
_PHONE_DIGITS = range(9, 18)
# What the usual forms of those regions have in common. It spares most numbers ten slow look-ups.
_NATIONAL_FORMAT = re.compile(r"^\(?0\d+\D|\D\d{4,}$|\D\d\d\D\d\d$")
_ZIP_CODE = re.compile(r"\d{5}-\d{4}")


def _is_email(text: str) -> bool:
    try:
        # The suffix lets in company domains such as .local, which are undeliverable but no less personal.
        validate_email(f"{text}.org", check_deliverability=False)
    except EmailNotValidError:
        return False
    return True


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


def _is_card(text: str) -> bool:
    digits = _digits(text)
    return bool(_CARD.fullmatch(digits)) and luhn.is_valid(digits)


def _is_resident_number(text: str) -> bool:
    """Whether it is a Korean resident number. Since 2020 they have no check digit, so a valid date must do."""
    try:
        return rrn.is_valid(text) if text.isdigit() else bool(rrn.get_birth_date(_digits(text)))
    except ValidationError:
        return False


def _is_phone(text: str) -> bool:
    """Whether it is a phone number, grouped as its country does. Almost any digits are a number somewhere."""
    groups = re.findall(r"\d+", text)
    if len("".join(groups)) not in _PHONE_DIGITS or text.count(".") == 1 or _ZIP_CODE.fullmatch(text):
        return False
    international, korean_mobile = text.startswith("+"), bool(re.fullmatch(r"(0|82 ?)10[ -]?\d{8}", text))
    if not (international or korean_mobile or _NATIONAL_FORMAT.search(text)):
        return False
    for region in (None,) if international else PHONE_REGIONS:
        try:
            number = phonenumbers.parse(text, region)
        except phonenumbers.NumberParseException:
            continue
        if international and len(groups) > 1:
            return phonenumbers.is_possible_number(number)
        if phonenumbers.is_valid_number(number):
            usual = re.findall(r"\d+", phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.NATIONAL))
            abroad = [str(number.country_code), usual[0].removeprefix("0"), *usual[1:]]
            if international or korean_mobile or (groups in (usual, abroad) and len(groups) > 1):
                return True
    return False


def _standalone(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that does not match inside a longer code or number. Korean may follow with no space."""
    return re.compile(rf"(?<![A-Za-z0-9+])(?<!\d[.-])(?:{pattern})(?=[xX]\d|\.0+\b(?![.-]\d)|(?![A-Za-z0-9]|[.-]\d))")


# The patterns only find candidates; the validators decide.
_KINDS: dict[str, tuple[re.Pattern[str], Callable[[str], bool]]] = {
    "e-mail addresses": (re.compile(r"\w[\w.+%'-]{0,63}@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}"), _is_email),
    "IBANs": (
        _standalone(r"[A-Za-z]{2}\d\d(?:[A-Za-z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,3})?)"),
        iban.is_valid,
    ),
    "card numbers": (
        _standalone(rf"\d{{14,19}}|\d{{4}}(?:{_GAP}\d{{4}}){{3}}(?: \d{{3}})?|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}"),
        _is_card,
    ),
    # Thirteen digits that start with 1 are far more often a time in milliseconds.
    "resident numbers": (_standalone(rf"\d{{6}}{_GAP}(?<!\.)[1-8]\d{{6}}|[02-9]\d{{12}}"), _is_resident_number),
    "Chinese identity numbers": (_standalone(r"\d{6}(?:19|20)\d{9}[\dXx]"), ric.is_valid),
    "social security numbers": (_standalone(r"\d{3}-\d\d-\d{4}"), ssn.is_valid),
    "phone numbers": (_standalone(r"[+(]?\d{1,15}(?:[ ().-]{1,3}\d{1,10}){0,5}"), _is_phone),
}


def kind_of_identity(value: str) -> str | None:
    """Return the kind of identity that the whole value is, or None. It errs once in a few hundred values."""
    value = _NEEDLESS_DECIMALS.sub(r"\1", value)
    if len(value) == 13 and value.isdigit() and _is_resident_number(value):
        return "resident numbers"
    return next((kind for kind, (pattern, valid) in _KINDS.items() if pattern.fullmatch(value) and valid(value)), None)


def find_identities(text: str) -> Iterator[Span]:
    """Yield the spans of the text's identifying values."""
    for pattern, is_valid in _KINDS.values():
        position = 0
        while found := pattern.search(text, position):
            # A match may have taken in the numbers next to the value, or a bracket.
            start, position = found.start(), found.start() + 1
            ends = [found.end(), *(start + at for at in range(len(found[0]) - 1, 0, -1) if found[0][at] == " ")]
            for end in ends:
                if pattern.fullmatch(part := text[start:end]) and part.count("(") <= part.count(")") and is_valid(part):
                    yield start, end
                    position = end
                    break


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
_MORE_SECRETS = (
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
_SECRETS = [*(it for kind in _SECRET_TYPES for it in _DETECTORS[kind]().denylist), *map(re.compile, _MORE_SECRETS)]


def holds_secret(text: str) -> bool:
    """Whether the text holds a key, a token or a password."""
    return any(pattern.search(text) for pattern in _SECRETS)
