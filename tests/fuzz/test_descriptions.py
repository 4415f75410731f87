"""Descriptions, against the sandbox's sanitizer. On the 1.12 line that changes nothing."""

import time

from hypothesis import example, given

from airflow_provider_omgov.openmetadata.descriptions import gist, storable
from airflow_provider_omgov.sandbox.sanitizing import sanitize
from tests.fuzz.support import fuzz, soup

TEXTS = soup(
    *("<", ">", "<int>", "<b>", "<br>", "<a href='x'>", "<#E::table::a.b>", "{{"),
    *("&", "&amp;", "&#39", "&#39;", "&copy ", "=", "'", '"', "x", " ", "\n", "역", "🚌"),
)


@fuzz(300)
@given(TEXTS)
@example("&#39")
def test_any_text_is_known_again_once_it_is_stored(text):
    sanitize(stored := {"description": storable(text)})
    assert gist(stored["description"]) == gist(text)
    assert storable(stored["description"]) == stored["description"]


def test_comments_that_never_end_are_read_once():
    started = time.process_time()
    for text in ("<!--" * 20_000, "<p>" + "<!--" * 20_000 + "</p>"):
        gist(storable(text))
        gist(text)
    assert time.process_time() - started < 2
