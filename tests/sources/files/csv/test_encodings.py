"""A file's text is read as it was written, or the file is refused. It is never garbled."""

import random
from collections import Counter

import pytest

from airflow_provider_omgov.common.errors import SourceError
from airflow_provider_omgov.sources.documents import read_small_file
from airflow_provider_omgov.sources.files.csv.limits import HEAD_BYTES
from tests.sources.files.csv.support import read, refusal

RUSSIAN = (
    "Москва Казань Самара Пермь Омск Тверь Сочи Курск Воронеж Иркутск Мурманск Ярославль Иванов Петрова "
    "Смирнов Кузнецова товар цена склад заказ покупатель улица январь доставка отдел продажи молоко хлеб книга "
    "учитель врач завод"
)
WORDS = {
    "cp949": (
        "서울 부산 대구 인천 광주 대전 울산 수원 강남 종로 김철수 이영희 박민수 최지우 매출 수량 고객 주문 "
        "배송 완료 취소 영업부 인사팀 서울역 시청 잠실 홍대입구 남자 여자 학교 병원 아파트"
    ),
    "cp932": (
        "東京 大阪 京都 名古屋 札幌 福岡 横浜 神戸 佐藤 鈴木 高橋 田中 売上 数量 顧客 注文 りんご みかん "
        "さくら コーヒー パソコン カメラ 営業部 新宿 渋谷 学校 病院 電車 お茶 ありがとう 商品 住所"
    ),
    "gbk": (
        "北京 上海 广州 深圳 天津 重庆 成都 杭州 巴黎 武汉 张伟 王芳 李娜 刘洋 销售 数量 客户 订单 发货 "
        "完成 取消 财务部 学校 医院 苹果 电脑 手机 价格 地址 广东省 人民路 有限公司"
    ),
    "big5": (
        "臺北市 新北市 高雄市 臺中市 桃園 新竹 基隆 花蓮 陳志明 林淑芬 黃俊傑 張雅婷 銷售 數量 客戶 訂單 出貨 "
        "完成 取消 財務部 學校 醫院 蘋果 電腦 手機 價格 地址 中山路 有限公司 銀行 捷運 會員"
    ),
    "cp1251": RUSSIAN,
    "koi8-r": RUSSIAN,
    "cp1253": (
        "Αθήνα Πάτρα Λάρισα Βόλος Χανιά Ρόδος Κέρκυρα Σπάρτη Θεσσαλονίκη Ηράκλειο Γιώργος Μαρία Νίκος Ελένη τιμή "
        "ποσότητα πελάτης παραγγελία οδός σχολείο νοσοκομείο ψωμί γάλα βιβλίο νερό θάλασσα πόλη χώρα ημέρα μήνας "
        "έτος σπίτι"
    ),
    "cp1250": (
        "Łódź Kraków Gdańsk Wrocław Poznań Białystok Toruń Rzeszów Częstochowa Płock Elbląg Świnoujście Michał "
        "Paweł Małgorzata Wiśniewski Dąbrowska Wójcik ilość sprzedaż zamówienie książka jabłko masło szkoła "
        "miesiąc dzień wartość żółty część południe środa"
    ),
    "cp1252": (
        "café Köln München Zürich Genève Orléans Besançon Málaga Córdoba España São Müller Schröder François "
        "Hélène José Muñoz Gonçalves Größe Straße quantité numéro année hôpital fenêtre dirección país Malmö Århus "
        "crème élève Bäcker"
    ),
    "cp1254": (
        "İstanbul İzmir Muğla Eskişehir Diyarbakır Şanlıurfa Çanakkale Elazığ Aydın Kırşehir Yılmaz Şahin Çelik "
        "Öztürk Doğan Ayşe Gökhan müşteri sipariş satış ürün öğrenci sağlık yıl başlangıç açıklama ödeme kağıt "
        "ışık dağ yağmur kış"
    ),
}
KOREAN = "역명,인원\n서울역,12\n강남,3\n홍대입구,7\n"


def table_of(words):
    return "id,name\n" + "".join(f"{number},{word}\n" for number, word in enumerate(words))


def outcome(words, written, **options):
    try:
        rows = read_small_file(table_of(words).encode(written), "t.csv", **options).rows
    except SourceError as error:
        return "refused" if "encoding" in str(error) else str(error)
    return "right" if [cells[1] for _, cells in rows] == words else "garbled"


@pytest.mark.parametrize(("count", "fewest_right"), [(1, 0), (2, 0), (4, 20), (8, 45), (16, 65), (32, 100)])
def test_small_files_are_read_or_refused(count, fewest_right):
    """With -s it prints the figures of the manual."""
    pick = random.Random(count)
    found = Counter(outcome(pick.sample(WORDS[it].split(), count), it) for it in WORDS for _ in range(10))
    print(count, dict(found))
    assert set(found) <= {"right", "refused"}
    assert found["right"] >= fewest_right


@pytest.mark.parametrize("count", [1, 2, 4, 16])
def test_several_listed_encodings_garble_nothing(count):
    pick = random.Random(count)
    for _ in range(60):
        listed = pick.sample(sorted(WORDS), 2)
        words = pick.sample(WORDS[listed[1]].split(), count)
        assert outcome(words, listed[1], encoding=["utf-8", *listed]) in ("right", "refused")
        assert outcome(words, listed[1], encoding=listed[1]) == "right"
        assert outcome(words, "utf-8", encoding=[*listed, "utf-8"]) == "right"


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("Łódź Kraków Gdańsk Wrocław", "cp1250"),
        ("Αθήνα", "cp1253"),
        ("臺北市", "big5"),
        ("巴黎", "gbk"),
        ("学校", "gbk"),
        ("치킨", "cp949"),
        ("café " * 500, "cp1252"),
        (" ".join(f"£{n}" for n in range(500)), "cp1252"),
        ("Győr Gödöllő Hódmezővásárhely Kőszeg Fűzfő Pécs Siófok László Tünde Kovács Szűcs Erdős", "cp1250"),
        (
            "Šiaulių Panevėžys Kėdainiai Mažeikiai Telšiai Plungė Rokiškis Biržai Žukauskas Jūratė Rūta Eglė Aušra",
            "cp1257",
        ),
        (
            "São João Conceição Guimarães Simões Antônio Inês Araújo Goiânia Ribeirão Maceió Belém Vitória Leão Irmã",
            "cp1252",
        ),
        (
            "Frédéric Léon Cézanne Honoré Théodore été éléments référé café numéro année Orléans Gérard Chloé",
            "mac-roman",
        ),
        ("Frédéric Léon Cézanne Honoré Théodore été éléments référé café numéro année Orléans Gérard Chloé", "cp850"),
        ("서울 江南 종로 市廳 東大門 잠실 新村 往十里 수원 大邱", "cp949"),
        ("Curaçao Győr Gödöllő Hódmezővásárhely Kőszeg Fűzfő Pécs Siófok László Tünde Kovács Szűcs Erdős", "cp1250"),
        ("東京 さくら", "iso2022_jp"),
        ("Rīga Liepāja Jūrmala Jēkabpils Cēsis Kuldīga Bērziņš Kalniņš Ozoliņš Jānis Līga Mārtiņš Ķekava", "cp1257"),
        ("Võru Jõgeva Põlva Pärnu Jõhvi Türi Kärdla Põltsamaa Tõrva Sillamäe Mägi Õun Rõuge Käärmann Lõhmus", "cp1257"),
        ("Dvořák Černý Procházka Kučera Němec Růžička Šťastný Plzeň Děčín Třebíč Jiří Tomáš Zdeněk", "cp852"),
        ("Müller Schröder Bäcker Köln Größe Straße Jürgen Günther Düren Göttingen Lübeck Käthe Weiß Öl", "mac-roman"),
        ("территории иврит стрейтс миене", "cp1251"),
        ("芬兰马克 加勒比盾", "gbk"),
        ("平 石", "gbk"),
        ("MICHAŁ Ł. Łukasz", "cp1250"),
        ("樊", "gbk"),
    ],
)
def test_lookalikes_are_not_garbled(words, encoding):
    assert outcome(words.split(), encoding) in ("right", "refused")
    assert outcome(words.split(), encoding, encoding=encoding) == "right"


@pytest.mark.parametrize("word", ["é", "да", "Ω", "°C", "µ²", "ħobż", "역", "😀"])
@pytest.mark.parametrize("given", [None, ["utf-8", "cp949"]])
def test_one_word_of_utf_8_is_enough(word, given):
    assert outcome([word], "utf-8", encoding=given) == "right"


def test_signs_that_are_part_of_no_word_need_no_evidence():
    assert outcome(["£5", "(£)", "20°C", "©", "€9"], "cp1252") == "right"


@pytest.mark.parametrize(("encoding", "given"), [("gbk", ["utf-8", "cp949"]), ("cp949", ["utf-8", "cp1252"])])
def test_a_list_does_not_garble_a_file_that_is_surely_in_another_encoding(encoding, given):
    words = [
        word for word in WORDS[encoding].split() if "\ufffd" not in word.encode(encoding).decode(given[1], "replace")
    ]
    assert "add its encoding to the list" in refusal(table_of(words).encode(encoding), encoding=given)


def test_a_refusal_names_the_likely_encoding_and_an_option_that_works():
    content = "name,n\nAnn,1\nKöln,2\n".encode("cp1252")
    assert "line 3 may be cp1252 text" in refusal(content)
    assert 'encoding=["utf-8", "cp1252"]' in refusal(content)
    assert read(content, encoding=["utf-8", "cp1252"]).rows[1] == ["Köln", "2"]


@pytest.mark.parametrize("given", [None, ["utf-8", "cp949"], ("CP949", "UTF8"), "utf-8, cp949", "cp949"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp949"])
def test_one_source_covers_utf_8_and_cp949(given, encoding):
    result = read(KOREAN.encode(encoding), encoding=given)
    assert (result.names, result.rows[0]) == (["역명", "인원"], ["서울역", "12"])
    assert result.spec.detected.startswith(f"{encoding};")


def test_a_list_refuses_a_file_that_is_none_or_several_of_its_encodings():
    assert "could be cp949 or gbk" in refusal("name,n\n巴黎,1\n".encode("gbk"), encoding=["cp949", "gbk"])
    assert "is not utf-8 or cp949" in refusal("name,n\ncafé,1\n".encode("cp1252"), encoding=["utf-8", "cp949"])


@pytest.mark.parametrize("given", [None, ["utf-8", "cp1252"]])
def test_a_stray_byte_does_not_garble_a_utf_8_file(given):
    content = table_of(WORDS["cp1252"].split()).encode() + b"99,it\x92s\n"
    assert "partly UTF-8" in refusal(content, encoding=given)


class TestAHeadOfAscii:
    ROWS = HEAD_BYTES // 1000
    START = b"id,text\n" + (b"1," + b"x" * 1000 + b"\n") * ROWS

    @pytest.mark.parametrize(
        ("encoding", "given"), [("utf-8", None), ("cp949", ["utf-8", "cp949"]), ("cp949", ["ascii", "cp949"])]
    )
    def test_leaves_the_encoding_to_the_first_other_bytes(self, encoding, given):
        assert read(self.START + "2,서울\n".encode(encoding), encoding=given).rows[-1] == ["2", "서울"]

    @pytest.mark.parametrize("given", [None, ["gbk", "cp949"]])
    def test_does_not_hide_a_doubt(self, given):
        assert f"line {self.ROWS + 2} " in refusal(self.START + "2,서울\n".encode("cp949"), encoding=given)

    def test_bad_bytes_are_found_by_their_line(self):
        content = self.START + "2,서울\n".encode("cp949") + self.START[8:] + b"3,SECRET \xff\n"
        assert f"line {2 * self.ROWS + 3} is not cp949" in refusal(content, encoding=["utf-8", "cp949"])
