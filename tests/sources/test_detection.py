import base64
import json
import random
from datetime import datetime, timedelta
from urllib.parse import quote, quote_plus

import phonenumbers
import pytest

from airflow_provider_omgov import CsvSource
from airflow_provider_omgov.jobs.rows.masking.cells import MASK, MAX_CELL, mask_column
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.sources.detection import kind_of_column, kind_of_name, scrub
from airflow_provider_omgov.sources.detection.patterns import PHONE_REGIONS
from airflow_provider_omgov.sources.files.reader import FileReader
from airflow_provider_omgov.sources.tables import ColumnSpec
from tests.support.lake import REAL_INPUTS

PERSONAL = {
    "e-mail addresses": [
        *("a@example.com", "first.last+x@mail.example.co.kr", "kim@corp.local", "홍길동@회사.한국"),
        *("a@b.kr", "a\uff20b.kr"),
    ],
    "phone numbers": [
        *("010-2345-6789", "010 2345 6789", "010.2345.6789", "01023456789", "02-312-3456", "031-712-3456"),
        *("+82 10-2345-6789", "+821023456789", "(212) 555-0123", "212-555-0123", "+1 555 123 4567", "090-1234-5678"),
    ],
    "card numbers": ["4111111111111111", "5555-5555-5555-4444", "3782 822463 10005", "378282246310005"],
    "IBANs": ["DE89370400440532013000", "GB82 WEST 1234 5698 7654 32", "NL91ABNA0417164300"],
    "resident numbers": ["971013-1019902", "210305-3234567", "9710139019902", "900101 1234567"],
    "social security numbers": ["536-90-4399"],
    "Chinese identity numbers": ["11010519491231002X"],
}
NOTHING_TAGGED = Sensitivity(frozenset(), frozenset())
TEXT = ColumnSpec(name="c", data_type="STRING", type_text="string")


@pytest.mark.parametrize(("kind", "value"), [(kind, value) for kind, values in PERSONAL.items() for value in values])
def test_a_personal_value_is_recognised(kind, value):
    assert kind_of_column([value, f" {value} ", "ask", ""]) == kind


@pytest.mark.parametrize("value", [value for values in PERSONAL.values() for value in values])
@pytest.mark.parametrize(
    "sentence", ["{}", "call {} today.", "id=7; {}, thanks", "연락처: {}", "see ({})", "{} 2 times"]
)
def test_one_inside_other_text_is_masked(value, sentence):
    assert value[-6:] not in scrub(sentence.format(value), MASK)


def moment(rng):
    return datetime(1990, 1, 1) + timedelta(seconds=rng.randrange(40 * 365 * 86400))


HARMLESS = {
    "station codes": lambda rng: f"{rng.randrange(10000):04}",
    "postcodes": lambda rng: f"{rng.randrange(100000):05}-{rng.randrange(10000):04}",
    "counts": lambda rng: str(rng.randrange(10 ** rng.randint(1, 13))),
    "grouped counts": lambda rng: f"{rng.randrange(10**11):,}".replace(",", rng.choice(",. ")),
    "signed numbers": lambda rng: f"{rng.uniform(-180, 180):+.9f}",
    "district codes": lambda rng: str(rng.randrange(11 * 10**8, 51 * 10**8)),
    "epoch seconds": lambda rng: str(int(moment(rng).timestamp())),
    "epoch milliseconds": lambda rng: str(int(moment(rng).timestamp() * 1000) + rng.randrange(1000)),
    "addresses": lambda rng: ".".join(str(rng.randrange(256)) for _ in range(4)),
    "UUIDs": lambda rng: "-".join(rng.randbytes(size).hex() for size in (4, 2, 2, 2, 6)),
    **{
        form: lambda rng, form=form: moment(rng).strftime(form)
        for form in ("%Y%m%d", "%Y-%m-%d", "%d.%m.%Y", "%d-%m-%Y %H:%M", "%Y-%m-%d %H:%M:%S", "%Y%m%d%H%M%S")
    },
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_codes_dates_and_counts_are_left_as_they_are(kind):
    rng, detected = random.Random(kind), {}
    cells = [HARMLESS[kind](rng) for _ in range(300)]
    assert (mask_column("c", TEXT, cells, NOTHING_TAGGED, detected), detected) == (cells, {})


def test_nothing_in_the_public_files_is_taken_for_personal():
    if not (folder := REAL_INPUTS / "csv").is_dir():
        pytest.skip("the real inputs are not beside this checkout")
    reader = FileReader(CsvSource(service="s", uri=folder.as_uri(), exclude="*노선별*"), pytest.fail)
    tables = reader.list_tables().tables
    assert len(tables) > 14
    for table in tables:
        named = [it.name for it in reader.describe(table).columns if kind_of_name(it.name)]
        assert named == (["address"] if table.name.endswith("comma_in_quotes.csv") else [])  # beside a person's name
        for cells in map(list, zip(*reader.sample(table, 50).rows, strict=True)):
            assert mask_column("c", TEXT, cells, NOTHING_TAGGED, {}) == cells, table.key


@pytest.mark.parametrize("start", range(MAX_CELL - 30, MAX_CELL + 340, 7))
def test_cutting_a_long_cell_leaves_no_part_of_an_address(start):
    cell = ("a@example.com " * 200)[: start // 14 * 14] + "someone@example.com" + " x" * 500
    assert "@" not in mask_column("c", TEXT, [cell], NOTHING_TAGGED, {})[0]


def test_values_in_lists_maps_and_numbers_are_found():
    cells = [["x", "y", "a@example.com"], {"b@example.com": "z"}, 4111111111111111, 7]
    assert mask_column("c", TEXT, cells, NOTHING_TAGGED, {}) == [["x", "y", MASK], {MASK: "z"}, MASK, 7]


def test_a_tagged_field_that_the_source_does_not_show_as_one_costs_the_whole_value():
    tagged = Sensitivity(frozenset({"c.phone"}), frozenset())
    assert mask_column("c", TEXT, [[{"phone": "s3cr3t"}]], tagged, {}) == [MASK]


@pytest.mark.parametrize(
    "value",
    [
        *("4111111111111111.0", "4111\u00a01111\u00a01111\u00a01111", "+33\u00a06\u00a012\u00a034\u00a056\u00a078"),
        *(
            "010–2345–6789",
            "０１０－２３４５－６７８９",
            "1-415-555-2671",
            "82-10-2345-6789",
            "010-23456789",
            "415-555-2671x12",
        ),
    ],
)
def test_values_as_exports_and_keyboards_spell_them(value):
    assert scrub(f"a {value} b", MASK).startswith(f"a {MASK}")


@pytest.mark.parametrize("value", ["9710139019902", "9710139019902.0", "4111111111111111.00"])
def test_placeholders_do_not_outvote_the_values(value):
    assert kind_of_column([value, "-", "N/A", "null"])


ESCAPES = {
    "JSON": json.dumps,
    "JSON, every character": lambda text: "".join(f"\\u{ord(it):04x}" for it in text),
    "Python": repr,
    "URL": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "HTML": lambda text: "".join(it if it.isalnum() else f"&#{ord(it)};" for it in text),
    "Base64": lambda text: base64.b64encode(text.encode()).decode(),
    "binary": lambda text: f"0xff12{text.encode().hex()}",
}
PLAIN = [it for values in PERSONAL.values() for it in values if it.isascii()]


@pytest.mark.parametrize("escape", ESCAPES)
def test_an_escaped_value_is_masked(escape):
    for value in PLAIN:
        escaped = ESCAPES[escape](f"see:\n{value}\tthanks")
        assert MASK in scrub(f"before {escaped} after", MASK), value


def test_a_value_is_masked_under_two_escapes():
    rng, kinds = random.Random(0), [it for it in ESCAPES if it != "form"]
    for _ in range(400):
        inner, outer, value = rng.choice(kinds), rng.choice(kinds), rng.choice(PLAIN)
        assert MASK in scrub(ESCAPES[outer](ESCAPES[inner](f"see:\n{value}\n")), MASK), (inner, outer, value)


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ('{"note": "card:\\n4111111111111111\\nok"}', '{"note": "card:\\n#\\nok"}'),
        ('{"note": "call\\n010-2345-6789"}', '{"note": "call\\n#"}'),
        ("/unsubscribe?to=jane%40example.org&n=1", "/unsubscribe?to=#&n=1"),
        ("jane [at] example.org", "#"),
        ("jane\u200b@example.org", "#"),
        ("주민번호 9001011234568", "주민번호 #"),
        ("주민번호는2103053234560입니다", "주민번호는#입니다"),
        ("paid by 4111 - 1111 - 1111 - 1111.", "paid by #."),
        ("4111.1111.1111.1111", "#"),
        ("4.111111111111111E15", "#"),
        ("1 2 3 4 5 010 2345 6789 6", "1 2 3 4 5 # 6"),
        ('{"user": 7, "password": "a\\"b, c", "n": 1}', '{"user": 7, "password": "#", "n": 1}'),
        ('{"pin": 1234, "n": 1}', '{"pin": #, "n": 1}'),
        (json.dumps(json.dumps({"apiKey": "abc"})), '"{\\"apiKey\\": \\"#\\"}"'),
        ("Server=db;Pwd=a,b c\nnext", "Server=db;Pwd=#\nnext"),
        ("her date of birth: 1 May 1990", "her date of birth: #"),
        ("<password>abc</password>", "<password>#</password>"),
        ('[{"key": "password", "value": "abc"}]', '[{"key": "password", "value": "#"}]'),
        ("PGPASSWORD=abc", "PGPASSWORD=#"),
        ("비밀번호는 hunter2 입니다", "비밀번호는 # 입니다"),
        ("Email campaign started: Monday", "Email campaign started: Monday"),
        ('{"station_name": "Seoul", "token_count": 12}', '{"station_name": "Seoul", "token_count": 12}'),
        ("https://example.org:8080/@someone", "https://example.org:8080/@someone"),
    ],
)
def test_only_the_value_is_masked(cell, shown):
    assert scrub(cell, "#") == shown


def made_up(start, length, alphabet="abcdefghijkLMNOPQRSTUVWXYZ0123456789"):
    return start + "".join(random.Random(start).choices(alphabet, k=length))


@pytest.mark.parametrize(
    "secret",
    [
        *("postgres://app:pw@db/x", "redis://:p/w#1@cache:6379", "jdbc:oracle:thin:app/pw@db:1521:x"),
        *(
            "postgres://app:123/4@db/x",
            "app:pw@tcp(db:3306)/x",
            "login --password pw",
            "ALTER USER a IDENTIFIED BY 'b'",
        ),
        ".".join(
            base64.urlsafe_b64encode(it).decode().rstrip("=") for it in (b'{"alg":"HS256"}', b'{"n":1}', b"s" * 32)
        ),
        *(made_up("AKIA", 16, "ABCDEFG234567"), made_up("AIza", 35), made_up("AccountKey=", 88)),
        *(made_up("ghp_", 36), made_up("xoxb-12-34-", 24), made_up("sk_live_", 24), made_up("Bearer 7", 30)),
        *(made_up("$2b$12$", 53), made_up("https://files.example.org/a?sv=1&sig=", 44)),
        made_up("-----BEGIN " + "PRIVATE KEY-----\n", 3000),
    ],
    ids=lambda it: it[:8],
)
def test_a_secret_costs_its_whole_cell(secret):
    cells = [f"use {secret} now", json.dumps({"x": secret}), quote(secret), "a", "b", "c", "d"]
    shown = mask_column("c", TEXT, cells, NOTHING_TAGGED, {})
    assert [it.partition("… [cut")[0] for it in shown] == [MASK] * 3 + cells[3:]
    assert kind_of_column([secret]) == "secrets"


def test_a_card_number_is_masked_whatever_its_type():
    cells = [4111111111111111.0, "4111111111111111.00", 9001011234568, 1.5, 2.0, 3, 4, float("1e300")]
    assert mask_column("c", TEXT, cells, NOTHING_TAGGED, {}) == [MASK, f"{MASK}.00", MASK, *cells[3:]]


def test_a_pairs_value_is_masked_by_its_name():
    pairs = [{"Name": "DB_PASSWORD", "Value": "x"}, {"Name": "mode", "Value": "y"}]
    assert mask_column("c", TEXT, [pairs], NOTHING_TAGGED, {}) == [[pairs[0] | {"Value": MASK}, pairs[1]]]


def test_a_maps_value_is_masked_by_its_key():
    assert mask_column("c", TEXT, [{"db.password": "x", "n": "y"}], NOTHING_TAGGED, {}) == [
        {"db.password": MASK, "n": "y"}
    ]


SENSITIVE_NAMES = """
    password PASSWORD_HASH userPassword passwd db_pwd api_key APIKey x-api-key client_secret secret access_token token
    aws_secret_access_key private_key ssn SSN_LAST4 social_security_number passport_no tax_id national_id rrn jumin_no
    drivers_license phone phone2 phone_home PhoneNumber telephone mobile tel_no email EMAIL_ADDRESS e-mail emails
    full_name firstName last_name surname customer_name cust_nm street_address address address_line1 home_addr
    date_of_birth birthdate birth_date dob card_number credit_card iban cvv account_no security_code
    passwordhash pw_hash token_hash pass pass_hash token_value otp_code totp_seed recovery_codes ssh_key api_key_prod
    drivers_license_id id_number juminno rrno ihidnum pan bank_acct acno BIRTH_DATETIME brthdy brth_dt mbtlnum
    contact_name passenger_name name_first name.last name_on_card account_holder mbr_nm street1 father_first_name
    계좌 기본주소 현주소 고객주소상세 성함 수령인 주문자명 신청자명 주민등록번호뒷자리
    보호자연락처 이메일주소 휴대전화번호
    customer.name shipping_address.line1 address.street credentials.user phone.number
    주민등록번호 주민번호 비밀번호 전화번호 휴대폰번호 연락처 이메일 성명 고객명 고객_이름 생년월일 생일 주소
    도로명주소 자택주소 계좌번호 카드번호 여권번호 氏名 電話番号 身份证号 手机号
"""
ORDINARY_NAMES = """
    name station_name product_name country_name table_full_name station_address ip_address id user_id key primary_key
    sort_key code zip_code city has_password password_changed_at phone_type phone_model email_verified email_count
    email_domain token_count total_tokens next_page_token birth_rate births headphones microphone iphone_sales pin_count
    email_revenue email_channel phone_calls PhoneService password_attempts product_family_name warehouse_address
    email_campaign.title api_key_id boarding_pass wall_street japan
    강의실명 회의실명 객실명 음성명령 학생명수 주민등록인구(명) 휴대폰판매량 소재지도로명주소
    mobile_os secretary passenger_count compass addressee_type first_seen hotel station.name address.city
    shipping_address.country 역명 역코드 호선명 노선명 이름 승차총승객수 발생일 발생일자 속성명 위성명 IP주소
    홈페이지주소 역주소 암호화폐 전화건수 이메일수신여부 주민등록인구 비밀번호변경일
"""


def test_names_that_plainly_mark_a_secret_or_an_identity():
    assert [name for name in SENSITIVE_NAMES.split() if not kind_of_name(*name.split("."))] == []
    assert [name for name in ORDINARY_NAMES.split() if kind_of_name(*name.split("."))] == []


@pytest.mark.parametrize("region", PHONE_REGIONS)
@pytest.mark.parametrize("kind", [phonenumbers.PhoneNumberType.MOBILE, phonenumbers.PhoneNumberType.FIXED_LINE])
def test_phone_numbers_as_each_region_writes_them(region, kind):
    number = phonenumbers.example_number_for_type(region, kind)
    for form in (phonenumbers.PhoneNumberFormat.NATIONAL, phonenumbers.PhoneNumberFormat.INTERNATIONAL):
        if sum(map(str.isdigit, text := phonenumbers.format_number(number, form))) >= 9:
            assert scrub(f"ring {text} now", "#") == "ring # now"
