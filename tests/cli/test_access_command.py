"""`omgov access`."""


def test_it_shows_what_is_hidden_from_whom_and_by_which_rule(omgov, write, put_table, om, team, person, unique, proxy):
    put_table()
    folder = write({"select": {"table": "t"}, "restrict": {"tag": f"{unique}.Hidden", "teams": [team]}})
    assert omgov("apply", folder, "--admin-conn-id", "as_admin", "--enable-search-access-control").status == 0
    proxy.reset()
    for question in (("--user", person.name), ("--team", team), ("--asset", om.fqn("sales.t"))):
        run = omgov("access", *question, "--admin-conn-id", "as_admin")
        assert (run.status, [it for it in (team, om.fqn("sales.t"), f"by:   {unique}") if it not in run.out]) == (0, [])
    hidden = omgov("access", "--team", team, "--conn-id", "as_admin", "--format", "json").json["access"]["hidden"]
    assert ([om.fqn("sales.t")] in [it["assets"] for it in hidden], proxy.all_writes) == (True, [])


def test_it_needs_a_question_about_something_that_exists(omgov):
    assert "give --user, --team or --asset" in omgov("access").err
    run = omgov("access", "--team", "nobody_at_all", "--conn-id", "as_admin")
    assert (run.status, "nobody_at_all" in run.err) == (1, True)
