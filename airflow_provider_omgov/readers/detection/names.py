"""Recognises names that plainly mark a secret or an identity: a column's, a key's, or a label's inside text."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from airflow_provider_omgov.readers.detection.escapes import Span

_PEOPLE = "customer|cust|client|user|member|employee|emp|patient|student|person|holder|cardholder|recipient|guest"
_THINGS = (
    "station|store|shop|branch|office|company|business|school|facility|product|item|table|column|file|repo|repository"
    "|country|team|project|package|ip|ipv|mac|web|url|host|server|network|memory|contract|wallet|token|page"
)
_NUMBER = "(?:no|nr|num|nbr|number|numbers)"


def _kind(anywhere: str, last: str, east_asian: str) -> re.Pattern[str]:
    """English goes by whole words. Those in `last` have other meanings too, so they must end a field's own name."""
    return re.compile(rf"\b(?:{anywhere})s?\b|\b(?P<last>{last})$|{east_asian}".replace("_", " ?"))


# An underscore stands for a space that may be left out.
_KINDS = {
    "secrets": _kind(
        "(?:user|db|admin|login|old|new)?pass_(?:word|phrase|code)|passwd|pwd|pswd|credential|cvv|cvc|pin_code"
        "|(?:api|access|secret|private|account|auth|encryption|signing|license)_key|(?:client|app|api|webhook)_secret"
        "|(?:access|refresh|auth|api|session|bearer|reset|id|oauth)_token|connection_string|security_(?:answer|code)",
        "secret|secret_value|(?<!page )token|jwt|pw|pin|otp|cookie|authorization|(?:user|db|admin|login)_pass",
        "비밀_번호|패스워드|비번$|암호$|(?:인증|보안|비밀|개인|api_)키|인증_번호|토큰$|パスワード|暗証番号|密码|密碼",
    ),
    "identity numbers": _kind(
        f"ssn|social_security|rrn|jumin|(?:resident|resident_registration|national_insurance)_{_NUMBER}|aadhaar"
        f"|(?:national|tax|taxpayer|passport)_(?:id|{_NUMBER})|driv(?:er|ers|er s|ing)_licen[cs]e",
        "passport",
        "주민_등록|주민_번호|(?:외국인_등록|여권|면허)_번호|マイナンバー|身份证|身分證",
    ),
    "account numbers": _kind(
        f"iban|(?:card|cc|account|acct)_{_NUMBER}",
        "(?:credit|debit)_card|bank_account",
        "(?:계좌|카드)_번호|口座番号|银行卡",
    ),
    "contact details": _kind(
        f"(?:tele|cell|mobile|home|work)?phone(?:{_NUMBER})?|e_mail(?:address|addr)?|mail_(?:address|addr)|msisdn"
        f"|(?:mobile|mbl|tel|cell|hp|fax|contact)_{_NUMBER}",
        "mobile|tel|fax",
        "전화_번호|전화$|휴대_전화|휴대폰|핸드폰|연락처|이메일|전자_우편|電話|电话|手机号|メールアドレス|邮箱",
    ),
    "birth dates": _kind(
        "date_of_birth|birth_(?:date|day|dt|ymd)|dob|brdt",
        "birth|born_(?:on|at)",
        "생년_월일|(?<![가-힣])생일|출생일|生年月日|出生日期",
    ),
    "people's names": _kind(
        f"(?:full|first|last|middle|given|family|maiden|real|legal|{_PEOPLE})_(?:name|nm)|surname|forename",
        "[fl]name",
        "(?<![속구위특])성명(?!서)|실명$|예금주|(?:고객|회원|환자|직원|사원|학생|사용자|수취인|담당자)_(?:명|이름)|氏名|姓名",
    ),
    "addresses": _kind(
        f"(?:street|home|mailing|billing|shipping|delivery|residential|{_PEOPLE})_(?:address|addr|street)"
        "|(?:address|addr)_street",
        "(?:address|addr)(?:_line|_detail)?",
        "(?<![가-힣])(?:도로명|지번|상세|자택|집|고객|회원|배송지?|거주지?)?_주소$|住所$|家庭住址",
    ),
}
# has_password, phone_type and 이메일수신여부 only say something of a sensitive value.
_ABOUT = re.compile(
    r"^(?:is|has|num|n|total|avg|require|requires|use|uses) "
    r"| (?:type|kind|count|cnt|length|len|size|status|state|flag|yn|at|on|time|ts|timestamp|date|dt|days|id|verified"
    r"|valid|enabled|required|expiry|expiration|policy|strength|rate|score|model|brand|price|sales|usage|carrier"
    r"|provider|domain|format|template|campaign|sent|opened|opens|clicks|consent|opt in|optin|opt out"
    r"|code|cd|city|country)s?$"
    r"|(?:여부|유무|구분|유형|종류|코드|상태|동의|길이|일시|변경일|일자|기종|요금|인구|세대|[건횟자대구]수|비율)$"
)
_OF_A_THING = re.compile(rf"\b(?:{_THINGS}) (?:full name|address|addr|주소)$")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")

_SEPARATOR = re.compile(r"""(?P<quote>["']?) *(?:=>|[:=>])\s*|(?<=[^\W\d]) *(?=\+?\d[\d -]{4}\d)(?P<number>)""")
_LABEL = re.compile(r"(?:[^\W\d]+ ){0,2}[\w.-]+$")
_LONGEST_LABEL = 60
_QUOTED = re.compile(r"""(["'])(?P<value>(?:\\.|(?!\1).)*)""", re.DOTALL)
_JSON_VALUE = re.compile(r"(?P<value>[\[{].*|[^,}]*)", re.DOTALL)
_NUMERAL = re.compile(r"(?P<value>\+?[\d -]*\d)")
_REST_OF_LINE = re.compile(r"(?P<value>.*?)(?=</|\n|\Z)")


@lru_cache(4096)
def kind_of_name(*path: str) -> str | None:
    """What a column or key of this name holds, if that is plainly sensitive. A field has its structs' names first."""
    words, own = _words(" ".join(path)), _words(path[-1])
    if _OF_A_THING.search(words):
        return None
    about = _ABOUT.search(words)
    for kind, pattern in _KINDS.items():
        for found in pattern.finditer(words):
            # The date of birth_date is part of the sensitive name, and that of password_date is not.
            if own.endswith(found["last"] or "") and (not about or 0 < about.start() < found.end()):
                return kind
    return None


def labelled_values(text: str) -> Iterator[Span]:
    """Where the text has a value behind a sensitive name, as in `"password": "x"`, `pwd=x` or `주민번호 900101…`."""
    for separator in _SEPARATOR.finditer(text):
        start, end = separator.span()
        if (label := _LABEL.search(text[max(0, start - _LONGEST_LABEL) : start])) and _is_sensitive(label[0]):
            # Nothing tells where a value with no quotes ends: a password may hold commas and spaces.
            bare = _NUMERAL if separator["number"] is not None else _JSON_VALUE if separator["quote"] else _REST_OF_LINE
            if (found := _QUOTED.match(text, end) or bare.match(text, end)) and found["value"]:
                yield found.span("value")


def _is_sensitive(label: str) -> bool:
    """Whether the label's last word, or a phrase that ends it, is a sensitive name. Earlier words may be prose."""
    words = label.split(" ")
    phrases = (_words(" ".join(words[start:])) for start in range(len(words) - 1))
    return bool(kind_of_name(words[-1])) or any(it.fullmatch(phrase) for phrase in phrases for it in _KINDS.values())


def _words(name: str) -> str:
    """`userAPIKey2` and `USER_API_KEY` both give `user api key`."""
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", name))).lower()
