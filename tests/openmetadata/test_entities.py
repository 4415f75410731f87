from airflow_provider_omgov.openmetadata.entities import Asset, Column


def test_a_column_is_found_after_its_table_has_changed():
    table = Asset.new("table", "s", "d", "c", "t")
    table.columns = [Column(name="a"), Column(name="b", children=[Column(name="c"), Column(name="a")])]
    untouched, (a, b) = table.clone(), table.columns
    assert table.part("a") is a
    assert table.part("b.a") is b.children[1]
    assert (table, table.as_json()) == (untouched, untouched.as_json())
    table.columns = [b, new := Column(name="c")]
    assert table.part("b") is b
    assert table.part("c") is new
    assert table.part("a") is None
