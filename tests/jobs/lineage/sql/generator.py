"""Random scripts that DuckDB and Postgres can run, made so that the rows themselves show where each value went.

Every cell of a source holds its own mark, such as `<a.x>`, and every expression keeps the marks of the columns that it
names. So the marks in the target are the true links: none may be missing, and there may be no others.
"""

import random
from dataclasses import dataclass
from itertools import count

SOURCES = {"a": ["x", "y", "z"], "b": ["y", "x", "w"], "c": ["v", "z"]}
TARGET = ["x", "y", "z"]
NAMES = ["v", "w", "x", "y", "z"]
"""Few, so that aliases often hide columns and tables share names."""


@dataclass
class Query:
    sql: str
    columns: list


class Generator:
    def __init__(self, seed, dialect):
        self.chance, self.is_duckdb = random.Random(seed), dialect == "duckdb"
        self.tables, self.numbers = dict(SOURCES), count()

    def script(self):
        """Statements that fill `dst (k, x, y, z)`. It starts with one row, whose key `k` is 0."""
        statements = []
        for _ in range(self.chance.choice([0, 0, 1, 2])):
            statements += self.temporary()
        writes = [self.insert, self.insert, self.upsert, self.update, self.merge, self.recreate]
        writes += [] if self.is_duckdb else [self.change_in_with]
        return [*statements, self.chance.choice(writes)()]

    def temporary(self):
        name, query = self.name("t"), self.query(1)
        kind = self.chance.choice(["table", "view", "filled"])
        statements = [f"create temp {kind} {name} as {query.sql}"]
        if kind == "filled":
            columns = ", ".join(f"{it} text" for it in query.columns)
            statements = [f"create temp table {name} ({columns})", f"insert into {name} {query.sql}"]
        self.tables[name] = query.columns
        return statements

    def insert(self):
        columns = self.some(TARGET)
        query = self.query(2, columns if self.is_duckdb else self.some(NAMES, len(columns)))
        if self.is_duckdb and self.maybe():
            return f"insert into dst by name {query.sql}"
        return f"insert into dst ({', '.join(self.some(columns, len(columns)))}) {query.sql}"

    def upsert(self):
        """The first row meets the stored one, and the second is new."""
        columns = self.some(TARGET)
        query = self.query(1, self.some(NAMES, len(columns)))
        gathered = ", ".join(f"string_agg({it}, '')" for it in query.columns)
        assignments = self.assignments([f"excluded.{it}" for it in columns])
        return (
            f"insert into dst (k, {', '.join(columns)}) select n, {gathered} from ({query.sql}) q,"
            f" (values (0), (1)) s (n) group by n on conflict (k) do update set {assignments}"
        )

    def update(self):
        source = self.one_row()
        return f"update dst set {self.assignments([f's.{it}' for it in source.columns])} from ({source.sql}) s"

    def merge(self):
        source, columns = self.one_row(), self.some(TARGET)
        seen = [f"s.{it}" for it in source.columns]
        return (
            f"merge into dst d using (select * from ({source.sql}) q, (values (0), (1)) n (n)) s on d.k = s.n"
            f" when matched then update set {self.assignments(seen)} when not matched then"
            f" insert ({', '.join(columns)}) values ({', '.join(self.value(seen, 0) for _ in columns)})"
        )

    def change_in_with(self):
        name, query, columns = self.name("t"), self.query(1), self.some(TARGET)
        one, other = self.chance.choices(query.columns, k=2)
        change = self.chance.choice([f"delete from {name}", f"update {name} set {one} = concat({one}, {other})"])
        returned = commas(self.value(query.columns, 0) for _ in columns)
        return (
            f"create temp table {name} as {query.sql}; with changed as ({change} returning {returned})"
            f" insert into dst ({commas(columns)}) select * from changed"
        )

    def recreate(self):
        query = self.query(2, self.some(TARGET))
        if self.maybe():
            away = self.chance.choice(["drop table dst", "alter table dst rename to backup"])
            return f"create table next as {query.sql}; {away}; alter table next rename to dst"
        listed = f"({', '.join(self.some(TARGET, len(query.columns)))})" * self.maybe()
        return f"drop table dst; create table dst {listed} as {query.sql}"

    def assignments(self, seen):
        columns = self.some(TARGET)
        values = [self.value(seen, 0) for _ in columns]
        if len(columns) > 1 and self.maybe():
            return f"({', '.join(columns)}) = ({', '.join(values)})"
        return ", ".join(f"{column} = {value}" for column, value in zip(columns, values, strict=True))

    def one_row(self):
        query = self.query(1)
        gathered = ", ".join(f"string_agg({it}, '') as {it}" for it in query.columns)
        return Query(f"select {gathered} from ({query.sql}) q", query.columns)

    def query(self, depth, names=None):
        names = names or self.some(NAMES)
        kinds = (
            [self.select, self.select, self.union, self.with_cte, self.star, self.recursive] if depth else [self.select]
        )
        return Query(self.chance.choice(kinds)(max(depth - 1, 0) if depth else -1, names), names)

    def select(self, depth, names):
        tables, seen = self.sources(depth)
        values = ", ".join(f"{self.value(seen, depth + 1)} as {name}" for name in names)
        filters = ["", f" where {self.chance.choice(seen)} is distinct from 'no'", " where exists (select v from c)"]
        return f"select {'distinct ' * self.maybe()}{values} from {tables}{self.chance.choice(filters)}"

    def union(self, depth, names):
        first = self.query(depth, names).sql
        if self.is_duckdb and self.maybe():
            return f"({first}) union all by name ({self.query(depth, self.some(names)).sql})"
        other = self.query(depth, self.some(NAMES, len(names))).sql
        if self.maybe(0.2):
            changed = ", ".join(f"'no' || c{at}" for at in range(len(names)))
            listed = commas(f"c{at}" for at in range(len(names)))
            return f"({first}) except select {changed} from ({other}) q ({listed})"
        return f"({first}) union {'all' * self.maybe()} ({other})"

    def with_cte(self, depth, names):
        """Its name may hide a table's."""
        name, query, before = self.chance.choice(["a", "b", self.name("e")]), self.query(depth), self.tables
        listed = self.some(NAMES, len(query.columns)) if self.maybe() else []
        self.tables = before | {name: listed or query.columns}
        body = self.select(depth, names)
        self.tables = before
        return f"with {name} {f'({commas(listed)})' * bool(listed)} as ({query.sql}) {body}"

    def recursive(self, depth, names):
        """Each round moves the values to other columns."""
        name, turned = self.name("r"), self.chance.choices(names, k=len(names))
        return (
            f"with recursive {name} (n, {commas(names)}) as (select 0, * from ({self.query(depth, names).sql}) q union"
            f" select n + 1, {commas(turned)} from {name} where n < 4) select {commas(names)} from {name}"
        )

    def star(self, depth, names):
        """Columns go by their position behind `*`, which USING changes."""
        left, right = (self.query(depth, it) for it in (self.some(NAMES[:2]), self.some(NAMES[2:])))
        keyed = [f"(select {self.keyed(it.columns)} from ({it.sql}) q) {self.name('j')}" for it in (left, right)]
        side = self.chance.choice(["", "left", "right", "full"])
        join = (
            f"{keyed[0]} natural {side} join {keyed[1]}"
            if self.maybe()
            else f"{keyed[0]} {side} join {keyed[1]} using (k)"
        )
        places = [f"p{at}" for at in range(1 + len(left.columns) + len(right.columns))]
        values = commas(f"{self.chance.choice(places)} as {name}" for name in names)
        return f"select {values} from (select * from {join}) q ({commas(places)})"

    def keyed(self, columns):
        return commas(self.some(["'key'::text as k", *columns], len(columns) + 1))

    def sources(self, depth):
        """A FROM clause, and the ways to name its columns."""
        clause, found = "", []
        for _ in range(self.chance.choice([1, 1, 2])):
            alias = self.name("s")
            table, columns = self.source(depth, alias, [f"{owner}.{it}" for owner, it in found])
            joins = [f", {table}", f" cross join {table}", f" left join {table} on true"]
            clause += self.chance.choice(joins) if clause else table
            found += [(alias, it) for it in columns]
        bare = [name for _, name in found]
        return clause, [name if bare.count(name) == 1 and self.maybe() else f"{owner}.{name}" for owner, name in found]

    def source(self, depth, alias, before):
        if before and self.maybe():
            names = self.some(NAMES)
            values = [self.value(before, 0) for _ in names]
            if self.maybe():
                return f"lateral (select {commas(values)}) {alias} ({commas(names)})", names
            names = names[:1] if self.is_duckdb else names  # its UNNEST takes one array
            arrays = commas(f"array[{value}, {self.chance.choice(before)}]" for value in values[: len(names)])
            return f"unnest({arrays}) {alias} ({commas(names)})", names
        if depth >= 0 and self.maybe():
            query = self.query(depth)
            return f"({query.sql}) {alias}", query.columns
        name = self.chance.choice(list(self.tables))
        if self.maybe(0.2):
            names = self.some(NAMES, len(self.tables[name]))
            return f"{name} {alias} ({commas(names)})", names
        return f"{name} {alias}", self.tables[name]

    def value(self, seen, depth):
        one, other = self.chance.choices(seen, k=2)
        forms = [one, one, f"lower({one})", f"concat({one}, {other})", f"cast({one} as text)", f"coalesce({one}, '')"]
        forms += [f"case when true then {one} end", f"(array[{one}])[1]", "'constant'::text"]
        if depth > 0:
            table, inner = self.chance.choice(list(self.tables)), self.name("i")
            column = self.chance.choice(self.tables[table])
            forms += [f"(select string_agg({column}, '') from {table} {inner})", f"(select concat({one}, 'x'))"]
        return self.chance.choice(forms)

    def some(self, names, size=None):
        return self.chance.sample(names, size or self.chance.randint(1, min(3, len(names))))

    def maybe(self, chance=0.5):
        return self.chance.random() < chance

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"


def commas(items):
    return ", ".join(items)
