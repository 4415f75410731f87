"""Our names and former names, against the Datalake connector's own reader."""

import pytest

from tests.sources.files.csv.support import local, read_table, write


def connector_frame(path):
    from metadata.generated.schema.entity.services.connections.database.datalakeConnection import LocalConfig
    from metadata.readers.dataframe.dsv import DSVDataFrameReader

    reader = DSVDataFrameReader(LocalConfig(), None, separator="\t" if path.suffix == ".tsv" else ",")
    return next(iter(reader.read_from_pandas(str(path)).dataframes()))


def both(folder, content, name="t.csv", encoding=None):
    write(folder, {name: content.encode(encoding or "utf-8")})
    return read_table(local(folder, encoding=encoding)).spec.columns, list(connector_frame(folder / name).columns)


@pytest.mark.parametrize(
    "header",
    ["a,b,c,d", "a,a,a,b", "a,a,a.1,a.1", "a,,b,", " a,b , ,d", '\ufeffa,역명,"x,y","q"""', ",Unnamed: 0,b,c"],
)
def test_names_are_the_connectors(tmp_path, header):
    ours, theirs = both(tmp_path, f"{header}\n1,2,3,4\n")
    assert [column.name for column in ours] == theirs
    assert not any(column.former_name for column in ours)


@pytest.mark.parametrize(
    ("content", "name", "encoding"),
    [
        ("역명,인원,호선,역ID,n\n서울역,1,2,3,4\n", "t.csv", "cp949"),
        ("역명\t인원\n서울역\t1\n", "t.tsv", "cp949"),
        ("Fläche,Größe,n\n1,2,3\n", "t.csv", "cp1252"),
        ("Riders by city,,\n,,\ncity,code,n\nSeoul,A,1\n", "t.csv", None),
        ("a\\b,c\n1,2\n", "t.csv", None),
        ("Seoul,7\nBusan,5\n", "t.csv", None),
    ],
)
def test_a_wrong_name_is_the_former_name(tmp_path, content, name, encoding):
    ours, theirs = both(tmp_path, content, name, encoding)
    assert [column.former_name or column.name for column in ours] == theirs
    assert any(column.former_name for column in ours)


@pytest.mark.parametrize("content", ["id;name;n\n1;a;2\n", "Riders by city\nid,name,n\n1,a,2\n"])
def test_columns_share_the_name_of_an_unsplit_one(tmp_path, content):
    ours, (theirs,) = both(tmp_path, content)
    assert [column.former_name for column in ours] == [theirs] * 3


def test_a_line_split_in_the_wrong_place(tmp_path):
    ours, theirs = both(tmp_path, "id;price, net;n\n1;2;3\n4;5;6\n")
    assert [column.former_name for column in ours] == [theirs[0], theirs[0], theirs[1]]
