"""A glossary with its file, as a task and a person get at it."""

from airflow_provider_omgov.operators import ImportGlossaryOperator
from tests.support.payloads import add, tags_of
from tests.support.tasks import fails, run

_FIELDS = "tags,owners,domains,reviewers,relatedTerms,extension"


class Glossary:
    def __init__(self, admin, name, file):
        self.admin, self.name, self.file = admin, name, file

    def write(self, text, encoding="utf-8"):
        self.file.write_bytes(text.replace("<G>", self.name).encode(encoding))
        return {"glossary": self.name, "file": self.file}

    def load(self, text, encoding="utf-8", **arguments):
        return run(ImportGlossaryOperator, **self.write(text, encoding), **arguments)

    def refusal(self, text, **arguments):
        return fails(ImportGlossaryOperator, **self.write(text), **arguments)

    def term(self, path):
        return self.admin.ok("GET", f"/glossaryTerms/name/{self.name}.{path}?fields={_FIELDS}")

    def edit(self, path, **fields):
        steps = [add(f"/{name}", value) for name, value in fields.items()]
        self.admin.ok("PATCH", f"/glossaryTerms/{self.term(path)['id']}", steps)

    def related(self, path):
        return sorted(it.get("term", it)["name"] for it in self.term(path)["relatedTerms"])

    def add(self, name, **fields):
        """Make a term by hand."""
        self.admin.ok("PUT", "/glossaries", {"name": self.name, "description": "d"})
        self.admin.ok("PUT", "/glossaryTerms", {"glossary": self.name, "name": name, "description": "d", **fields})

    def terms(self):
        """By FQN, without the glossary's."""
        glossary = self.admin.ok("GET", f"/glossaries/name/{self.name}")
        terms = self.admin.ok("GET", f"/glossaryTerms?glossary={glossary['id']}&limit=1000&fields={_FIELDS}")["data"]
        return {term["fullyQualifiedName"].removeprefix(f"{self.name}."): term for term in terms}

    def paths(self):
        return sorted(self.terms())

    def ids(self):
        return {path: term["id"] for path, term in self.terms().items()}

    def statuses(self):
        return {path: term["entityStatus"] for path, term in self.terms().items()}

    def curation(self):
        """By id, what people see of each term."""
        return {
            term["id"]: {
                **{name: term.get(name) or None for name in ("fullyQualifiedName", "description", "entityStatus")},
                "color": term.get("style", {}).get("color"),
                "synonyms": sorted(term.get("synonyms", ())),
                "tags": tags_of(term),
                "owners": [it["name"] for it in term["owners"]],
                "related": sorted(it.get("term", it)["id"] for it in term["relatedTerms"]),
            }
            for term in self.terms().values()
        }
