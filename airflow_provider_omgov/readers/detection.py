"""Recognises values that are plainly personal: e-mail addresses, phone, card and resident numbers, and IBANs."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import phonenumbers
from email_validator import EmailNotValidError, validate_email
from stdnum import iban, luhn
from stdnum.exceptions import ValidationError
from stdnum.kr import rrn

PHONE_REGIONS = ("KR", "US", "JP", "CN", "GB", "DE", "FR", "IN", "BR", "RU")
# Visa, Mastercard, American Express, Diners, JCB, Discover and UnionPay, each at its own length.
_CARD = re.compile(r"(4|5[1-5]|2[2-7]|35|6[0245])\d+(?<=^\d{16})|3[47]\d{13}|3[068]\d{12}")
# One character for one, so that a place in the plain text is the same place in the original.
_PLAIN = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(map(ord, "\u00a0\u2007\u2009\u202f\u3000"), ord(" ")),
    **dict.fromkeys((*range(0x2010, 0x2016), 0x2212), ord("-")),
}
_NO_VALUE = re.compile(r"\W*|n/?a|nan|null|none|unknown|없음", re.IGNORECASE)
_NEEDLESS_DECIMALS = re.compile(r"(?<=^\d{10})(\d*)\.0+$")
_FEWEST_PHONE_DIGITS = 9
_ZIP_CODE = re.compile(r"\d{5}-\d{4}")


def _is_email(text: str) -> bool:
    try:
        # The suffix lets in company domains such as .local, which are undeliverable but no less personal.
        validate_email(f"{text}.org", check_deliverability=False)
    except EmailNotValidError:
        return False
    return True


def _is_card(text: str) -> bool:
    digits = re.sub("[ -]", "", text)
    return bool(_CARD.fullmatch(digits)) and luhn.is_valid(digits)


def _is_resident_number(text: str) -> bool:
    """Those issued since October 2020 have no check digit, so the hyphen and a real birth date must do."""
    try:
        return rrn.is_valid(text) if text.isdigit() else bool(rrn.get_birth_date(text))
    except ValidationError:
        return False


def _is_phone(text: str) -> bool:
    """Almost any digits are a number somewhere, so they must also be grouped the way that country groups them."""
    groups = re.findall(r"\d+", text)
    if len("".join(groups)) < _FEWEST_PHONE_DIGITS or text.count(".") == 1 or _ZIP_CODE.fullmatch(text):
        return False
    international, korean_mobile = text.startswith("+"), bool(re.fullmatch(r"010[ -]?\d{8}", text))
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


def _alone(pattern: str) -> re.Pattern[str]:
    """Not the middle of a longer code or number. Korean may follow without a space."""
    return re.compile(rf"(?<![A-Za-z0-9+])(?<!\d[.-])(?:{pattern})(?=[xX]\d|\.0+\b(?![.-]\d)|(?![A-Za-z0-9]|[.-]\d))")


# The patterns only find candidates; the validators decide.
_KINDS: dict[str, tuple[re.Pattern[str], Callable[[str], bool]]] = {
    "e-mail addresses": (re.compile(r"\w[\w.+%'-]{0,63}@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}"), _is_email),
    "IBANs": (_alone(r"[A-Za-z]{2}\d\d(?:[A-Za-z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,3})?)"), iban.is_valid),
    "card numbers": (_alone(r"\d{14,16}|\d{4}(?:[ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5}"), _is_card),
    "resident numbers": (_alone(r"\d{6} ?- ?[1-8]\d{6}"), _is_resident_number),
    "phone numbers": (_alone(r"[+(]?\d{1,15}(?:[ ().-]{1,2}\d{1,10}){0,5}"), _is_phone),
}
# One timestamp in a few hundred passes for this, so it counts only where a whole column agrees.
_BARE_RESIDENT_NUMBER = re.compile(r"\d{13}")


def kind_of_column(values: Sequence[str]) -> str | None:
    """What most of the values are, if that is something personal."""
    plain = (_NEEDLESS_DECIMALS.sub(r"\1", value.translate(_PLAIN).strip()) for value in values)
    kinds = [_kind_of(value) for value in plain if not _NO_VALUE.fullmatch(value)]
    found = [kind for kind in kinds if kind]
    return max(dict.fromkeys(found), key=found.count) if len(found) * 2 > len(kinds) else None


def scrub(text: str, mask: str) -> str:
    """Mask the personal values inside other text."""
    if _is_too_short(plain := text.translate(_PLAIN)):
        return text
    for pattern, is_valid in _KINDS.values():
        candidates = {part for found in pattern.findall(plain) for part in _parts(found) if pattern.fullmatch(part)}
        for candidate in sorted(candidates, key=len, reverse=True):
            starts = [found.start() for found in re.finditer(re.escape(candidate), plain)]
            for start in reversed(starts) if starts and is_valid(candidate) else ():
                plain, text = (it[:start] + mask + it[start + len(candidate) :] for it in (plain, text))
    return text


def _is_too_short(plain: str) -> bool:
    """Most cells are, which spares them the patterns. Only an address can be shorter than a phone number."""
    return len(plain) < _FEWEST_PHONE_DIGITS and "@" not in plain


def _parts(found: str) -> Iterator[str]:
    """A match may have taken in the bracket or the numbers next to the value."""
    words = found.split(" ")
    for start, end in combinations(range(len(words) + 1), 2):
        part = " ".join(words[start:end])
        yield part if ")" in part else part.lstrip("(")


def _kind_of(value: str) -> str | None:
    if _is_too_short(value):
        return None
    if _BARE_RESIDENT_NUMBER.fullmatch(value) and _is_resident_number(value):
        return "resident numbers"
    return next((kind for kind, (pattern, valid) in _KINDS.items() if pattern.fullmatch(value) and valid(value)), None)
