"""Recognises names that plainly mark a secret or an identity: a column's, a field's, a key's or a label's.

A name is read as words in lower case, with a dot between a struct and its field. In the patterns here, `_` stands for
a space, a dot or nothing, and `^` for the start of the field's own name.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from airflow_provider_omgov.sources.detection.escapes import Span

_PERSON = (
    "(?:customer|cust|client|user|member|mbr|employee|emp|patient|student|person|contact|holder|cardholder|recipient"
    "|receiver|sender|passenger|guest|buyer|applicant|beneficiary|driver|spouse"
    "|고객|회원|직원|사원|학생|수취인|수령인|보호자|(?:환|사용|담당|주문|신청|구매|가입|작성|예약|수신|발신|입금|대표)자)"
)
_NUMBER = "(?:no|nr|num|nbr|number|번호)"

# These mark a name wherever they stand in it, as in api_key_prod, unless it ends in a word of _ABOUT.
_ANYWHERE = {
    "secrets": (
        r"\w*pass_(?:word|phrase|code)(?:hash)?|passwd|pwd|pswd|credential|cvv|cvc|connection_string",
        "(?:api|access|secret|private|account|auth|encryption|signing|license|session|ssh)_key",
        "(?:client|app|api|webhook)_secret|(?:access|refresh|auth|api|session|bearer|reset|id|oauth)_token",
        "(?:security|recovery|backup|pin|otp|verification)_(?:answer|code)|t?otp_seed",
        r"\w*(?:비밀_번호|패스워드|(?:인증|보안|비밀|개인)_키|인증_번호|パスワード|暗証番号|密码|密碼)\w*",
    ),
    "identity numbers": (
        f"ssn|social_security|rrno?|jumin(?:{_NUMBER})?|ihidnum|aadhaar|driv(?:er|ers|er s|ing)_licen[cs]e(?:_id)?",
        f"(?:resident|resident_registration|national_insurance|identity|^id)_{_NUMBER}",
        f"(?:national|tax|taxpayer|passport)_(?:id|{_NUMBER})",
        r"\w*(?:(?:주민|주민_등록|외국인_등록|여권|면허)_번호|マイナンバー|身份证|身分證)\w*",
    ),
    "account numbers": (
        f"iban|acno|(?:card|cc|account|acct)_{_NUMBER}",
        r"\w*(?:(?:계좌|카드)_번호|口座番号|银行卡)\w*",
    ),
}
# has_password and 비밀번호변경일 only say something of a sensitive value.
_ABOUT = (
    "(?:type|count|attempts|length|status|flag|yn|at|on|time|timestamp|date|dt|days|id|verified|valid|enabled"
    "|required|expiry|expiration|policy|strength|여부|유무|구분|유형|상태|길이|일시|일자|변경일|만료일|횟수)"
)
_QUESTIONS = "(?:is|has|num|n|total|avg|require|requires|use|uses)"

# These also name ordinary things, as in phone_sales, so only words of _DETAIL may follow them.
_AT_THE_END = {
    "secrets": (
        "secret|(?<!page )token|jwt|pw|pin|otp|cookie|authorization|(?:^|user|db|admin|login)_pass",
        r"\w*(?:비번|암호|토큰)",
    ),
    "identity numbers": ("passport|여권",),
    "account numbers": (r"(?:credit|debit)_card|bank_(?:account|acct)|^pan|\w*계좌",),
    "contact details": (
        "(?:tele|cell|mobile|home|work)?phone|mobile|tel|fax|e_mail(?:_address|_addr)?|mail_(?:address|addr)",
        f"msisdn|mbtlnum|(?:mbl|cell|hp|contact)_{_NUMBER}",
        r"\w*(?:전화|휴대폰|핸드폰|연락처|이메일(?:_주소)?|전자_우편|電話(?:番号)?|电话|手机号码?|メールアドレス|邮箱)",
    ),
    "birth dates": (
        "date_of_birth|(?:birth(?!s)|brth)(?:_date|_datetime|_day|_dt|_dy|_ymd)?|dob|brdt|born_(?:on|at)",
        rf"\w*(?:생년_월일|출생일자?|生年月日|出生日期)|(?:{_PERSON})?_생일",
    ),
    "people's names": (
        "(?:first|last|middle|given|maiden)_(?:name|nm)|name_(?:first|last|middle|given|family|on_card)",
        f"(?:^|{_PERSON}_)(?:full|family|real|legal)_(?:name|nm)|{_PERSON}_(?:name|nm|명|이름)",
        "surname|forename|[fl]name|account_holder",
        rf"(?:{_PERSON}|한글|영문)?_(?:성명|실명|성함)|예금주명?|수령인|수취인|\w*(?:氏名|姓名)",
    ),
    "addresses": (
        f"(?:street|home|mailing|postal|billing|shipping|delivery|residential|{_PERSON})_(?:address|addr)(?:_line)?",
        f"^(?:address|addr)(?: ?line)?|(?:^|(?:address|addr|home|billing|shipping|{_PERSON})_)street",
        rf"(?:^|{_PERSON}|자택|집|배송지?|거주지?)_(?:도로명|지번|상세|기본|현)?_주소|\w*(?:住所|家庭住址)",
    ),
}
_DETAIL = (
    f"(?:{_NUMBER}|s|hash|hashed|value|val|raw|plain|text|str|enc|encrypted|masked|last|list|detail|primary|secondary"
    "|alt|main|home|work|office|personal|old|new|prev|current|en|eng|kr|kor|kana|상세|해시|값|암호화|영문|한글|[앞뒷]자리)"
)


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("_", "[ .]?").replace("^", r"(?<![^.])"))


_ENDS_ABOUT = _compile(rf"(?:\b|(?=[가-힣])){_ABOUT}$")
_IS_QUESTION = _compile(f"^{_QUESTIONS} ")
_STRONG = {kind: _compile(rf"\b(?:{'|'.join(parts)})s?\b") for kind, parts in _ANYWHERE.items()}
_FINAL = {kind: _compile(rf"\b(?:{'|'.join(parts)})(?:_{_DETAIL}){{0,3}}$") for kind, parts in _AT_THE_END.items()}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")
_LONGEST_NAME = 120


@lru_cache(4096)
def kind_of_name(*path: str) -> str | None:
    """Return the sensitive kind that a column's name plainly marks, or None. A field's structs come first."""
    name = ".".join(map(_words, path))[-_LONGEST_NAME:]
    if _IS_QUESTION.search(name):
        return None
    about = _ENDS_ABOUT.search(name)
    for kind, pattern in _STRONG.items():
        # The id of tax_id is part of the sensitive name, and that of api_key_id is not.
        if (found := pattern.search(name)) and (not about or (found.end() == len(name) and about[0].isascii())):
            return kind
    return next((kind for kind, pattern in _FINAL.items() if pattern.search(name)), None)


def _words(name: str) -> str:
    """Split a name into words: `userAPIKey2` and `USER_API_KEY` both give `user api key`."""
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", name[-_LONGEST_NAME:]))).lower()


# What can stand between a name and its value, and how far a value then goes if it has no quotes.
_SEPARATORS = {
    re.compile(r"""["'] *(?:, *["'][Vv]alue["'] *)?: *"""): re.compile(r"[\[{].*|[^,}]*", re.DOTALL),  # JSON
    re.compile(r" *(?:=>|[:=>])\s*"): re.compile(r".*?(?=</|\n|\Z)"),  # a password may hold commas and spaces
    re.compile(r"(?<=[^\W\d]) *(?=\+?\d[\d -]{4}\d)"): re.compile(r"\+?[\d -]*\d"),
    re.compile(r"(?<=[가-힣]) +(?=[!-~]{4})"): re.compile(r"[!-~]+"),
}
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1).)*)""", re.DOTALL)
_LABEL = re.compile(r"(?<![\w.-])(?:[^\W\d]+ ){0,2}[\w.-]+?(?=[은는]?$)")
_LONGEST_LABEL = 60


def labelled_values(text: str) -> Iterator[Span]:
    """Yield the span of each value behind a sensitive name, as in `"password": "x"`, `pwd=x` or `주민번호 900101…`."""
    for separator, bare_value in _SEPARATORS.items():
        for found in separator.finditer(text):
            start, end = found.span()
            label = _LABEL.search(text[max(0, start - _LONGEST_LABEL) : start])
            words = label[0].split(" ") if label else []
            if any(kind_of_name(" ".join(words[first:])) for first in range(len(words))):
                quoted, bare = _QUOTED.match(text, end), bare_value.match(text, end)
                span = quoted.span(2) if quoted else bare.span() if bare else (end, end)
                if span[0] < span[1]:
                    yield span
