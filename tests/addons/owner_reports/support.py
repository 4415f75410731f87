from markupsafe import Markup


def words(html):
    return " ".join(Markup(html.partition("<body")[2].replace("<", " <").partition(">")[2]).striptags().split())


def section(html, heading):
    [found] = [text for part in html.split("<h2")[1:] if (text := words("<body" + part)).startswith(heading)]
    return found.removeprefix(heading).partition("Made by Airflow")[0].strip()
