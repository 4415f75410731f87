"""`omgov export`."""


def test_it_writes_valid_files_and_replaces_none_unasked(omgov, put_table, om, unique, tmp_path, proxy):
    put_table()
    om.edit("sales.t", description="Typed by a person")
    first = omgov("export", unique, "--out", tmp_path / "out")
    assert (first.status, proxy.all_writes, omgov("validate", tmp_path / "out").status) == (0, [], 0)
    [file] = (it for it in (tmp_path / "out").rglob("*.yaml") if "Typed by a person" in it.read_text())
    assert str(file) in first.out

    file.write_text("edited")
    assert (omgov("export", unique, "--out", tmp_path / "out").status, file.read_text()) == (1, "edited")
    forced = omgov("export", unique, "--out", tmp_path / "out", "--force", "--name", "ours", "--format", "json").json
    assert (forced["name"], str(file) in forced["files"], "Typed" in file.read_text()) == ("ours", True, True)


def test_a_folder_that_cannot_be_made_is_named(omgov, put_table, unique, tmp_path):
    put_table()
    (tmp_path / "file").touch()
    run = omgov("export", unique, "--out", tmp_path / "file" / "out")
    assert (run.status, str(tmp_path / "file") in run.err, "unexpected" in run.err) == (1, True, False)
