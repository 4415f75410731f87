from airflow_provider_omgov.common import threads


def test_items_are_started_only_a_few_ahead_and_come_in_order(monkeypatch):
    monkeypatch.setattr(threads, "MOST_AHEAD", 3)
    started = []
    for item, square in threads.each(range(200), lambda it: started.append(it) or it * it, "Squaring"):
        assert square == item * item
        assert max(started) <= item + 3
    assert sorted(started) == list(range(200))
