"""What a person does and sees in OpenMetadata, for one service."""

from urllib.parse import quote

from tests.support.payloads import add, label, ref, tags_of

FIELDS = "tags,columns,owners,domains,extension,tableConstraints,tablePartition,schemaDefinition"


class Catalog:
    """Tables go by `schema.table` and columns by their dotted path."""

    def __init__(self, admin, service):
        self.admin, self.service = admin, service

    def fqn(self, key):
        schema, _, name = key.partition(".")
        return f"{self.service}.default.{schema}." + (f'"{name}"' if "." in name else name)

    def route(self, key):
        return f"/tables/name/{quote(self.fqn(key), safe='')}"

    def table(self, key):
        return self.admin.ok("GET", f"{self.route(key)}?fields={FIELDS}&include=all")

    def names(self):
        tables = self.admin.ok("GET", f"/tables?database={self.service}.default&limit=10000")["data"]
        return sorted(table["name"] for table in tables)

    def part(self, key, column=None):
        return self._locate(self.table(key), column)[1]

    def tags(self, key, column=None):
        return sorted(tags_of(self.part(key, column)))

    def edit(self, key, column=None, **fields):
        self._patch(key, column, fields)

    def tag(self, key, tag, column=None, source="Classification"):
        self._patch(key, column, {"tags/-": label(tag, source=source)})

    def untag(self, key, tag, column=None):
        self.edit(key, column, tags=[it for it in self.part(key, column)["tags"] if it["tagFQN"] != tag])

    def sample(self, key):
        return self.admin.ok("GET", f"/tables/{self.table(key)['id']}/sampleData").get("sampleData")

    def put_sample(self, key, row):
        table = self.table(key)
        sample = {"columns": [column["name"] for column in table["columns"]], "rows": [row]}
        self.admin.ok("PUT", f"/tables/{table['id']}/sampleData", sample)

    def define_tag(self, name, classification=None, **fields):
        classification = classification or self.service
        self.admin.ok("PUT", "/classifications", {"name": classification, "description": "d", **fields})
        body = {"name": name, "classification": classification, "description": "d"}
        return self.admin.ok("PUT", "/tags", body)["fullyQualifiedName"]

    def define_term(self, name, **fields):
        glossary = f"{self.service}_terms"
        self.admin.ok("PUT", "/glossaries", {"name": glossary, "description": "d"})
        body = {"glossary": glossary, "name": name, "description": "d", **fields}
        return self.admin.ok("PUT", "/glossaryTerms", body)["fullyQualifiedName"]

    def draw(self, source, target, links=(), **details):
        ends = {"fromEntity": ref(self.table(source), "table"), "toEntity": ref(self.table(target), "table")}
        details["columnsLineage"] = [
            {"fromColumns": [f"{self.fqn(source)}.{a}"], "toColumn": f"{self.fqn(target)}.{b}"} for a, b in links
        ]
        self.admin.ok("PUT", "/lineage", {"edge": {**ends, "lineageDetails": details}})

    def edge(self, source, target):
        reply = self.admin("GET", f"/lineage/getLineageEdge/{self.table(source)['id']}/{self.table(target)['id']}")
        return reply.json()["edge"] if reply.ok else None

    def links(self, source, target):
        return sorted(
            (column.removeprefix(self.fqn(source) + "."), link["toColumn"].removeprefix(self.fqn(target) + "."))
            for link in self.edge(source, target).get("columnsLineage", [])
            for column in link["fromColumns"]
        )

    def add_test(self, key, column):
        link = f"<#E::table::{self.fqn(key)}::columns::{column}>"
        body = {"name": "filled", "testDefinition": "columnValuesToBeNotNull", "entityLink": link}
        return self.admin.ok("PUT", "/dataQuality/testCases", body)

    def tests(self, key):
        link = quote(f"<#E::table::{self.fqn(key)}>")
        cases = self.admin.ok("GET", f"/dataQuality/testCases?entityLink={link}&includeAllTests=true")["data"]
        return [case["fullyQualifiedName"].removeprefix(self.fqn(key) + ".") for case in cases]

    def _patch(self, key, column, fields):
        table = self.table(key)
        pointer = self._locate(table, column)[0]
        self.admin.ok("PATCH", f"/tables/{table['id']}", [add(f"{pointer}/{n}", value) for n, value in fields.items()])

    @staticmethod
    def _locate(table, column):
        pointer, part, holder = "", table, "columns"
        for name in column.split(".") if column else ():
            index = [child["name"] for child in part[holder]].index(name)
            pointer, part, holder = f"{pointer}/{holder}/{index}", part[holder][index], "children"
        return pointer, part
