"""Integers read from a database's pages, against what SQLite selects from it."""

import gzip
import random
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gfxlens.errors import InputError
from gfxlens.files.finding import list_files
from gfxlens.profiles import database, database_file
from gfxlens.profiles.source import ProfileFile

# Both sides of each length in which SQLite stores an integer or a row id.
EDGES = sorted({sign * 2**bits + step for bits in range(63) for sign in (1, -1) for step in (-1, 0)})
EDGES += [-(2**63), 2**63 - 1]
MANY_ROWS = """create table t (id integer primary key, a, b);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 6000)
    insert into t select i, i * i, -i from n;"""


def written(path, script, rows=(), page_bytes=512):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(f"pragma page_size = {page_bytes}; pragma synchronous = off; {script}")
        connection.execute("begin")
        for row in rows:
            connection.execute(f"insert into t values ({', '.join('?' * len(row))})", row)
        connection.execute("commit")
    return path


def ours(path, *columns, **options):
    with database_file.open_database(ProfileFile.of(list_files([path])[0][0])) as opened:
        return opened.integers("t", {name: name for name in columns}, **options).rows()


def sqlites(path, *columns, where="true"):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(f"select {', '.join(columns)} from t where {where} order by rowid").fetchall()


@pytest.mark.parametrize("page_bytes", [512, 4096, 65536])
def test_every_length_of_integer_and_id_is_read_from_the_page(tmp_path, monkeypatch, page_bytes):
    monkeypatch.delattr(database.Database, "_ask_for")
    rows = [
        (id_, "é" * (at % (page_bytes // 50)), EDGES[-at], at % 2 or None, "x" * 9000) for at, id_ in enumerate(EDGES)
    ]
    script = "create table t (id integer primary key, before, a, b, after)"
    path = written(tmp_path / "t.db", script, rows, page_bytes)
    assert ours(path, "b", "id", "a") == sqlites(path, "b", "id", "a")
    assert len(ours(path, "id")) == len(EDGES)


@given(
    st.lists(st.tuples(st.integers(0, 1500), st.none() | st.sampled_from(EDGES), st.integers(0, 1100)), max_size=40),
    st.sampled_from([512, 1024]),
)
def test_integers_among_texts_that_overflow(tmp_path_factory, rows, page_bytes):
    rows = [("x" * before, number, b"\xff" * between, before) for before, number, between in rows]
    path = written(tmp_path_factory.mktemp("db") / "t.db", "create table t (w, a, x, b)", rows, page_bytes)
    assert ours(path, "a", "b") == sqlites(path, "a", "b")


@pytest.mark.parametrize(
    "script",
    [
        "",
        "delete from t where id % 3 or id between 1000 and 5000",
        "delete from t",
        "alter table t rename to u; alter table u rename to T",
        "update t set a = a << 20 where id % 7 = 0",
        "alter table t rename b to c; alter table t add b default 7; insert into t values (9000, 1, 2, 3)",
        "pragma auto_vacuum = full; vacuum",
        "create index by_a on t (a); create unique index by_sum on t (a - b) where b < 0",
        "alter table t rename to u; create table t (ID int primary key, A, B); insert into t select -id, a, b from u",
        "drop table t; create table t (id integer primary key desc, a, b); insert into t values (7, 8, 9)",
        "alter table t rename to u; create table t (id, v as (a + 1), a, b); insert into t select * from u",
    ],
)
def test_tables_that_were_changed(tmp_path, monkeypatch, script):
    monkeypatch.setattr(database, "_BATCH_BYTES", 10_000)
    path = written(tmp_path / "t.db", MANY_ROWS + script)
    assert ours(path, "id", "a", "b") == sqlites(path, "id", "a", "b")
    assert ours(path, "a", where="t.b % 5 = 0") == sqlites(path, "a", where="b % 5 = 0")


def test_a_gzipped_database(tmp_path):
    path, packed = written(tmp_path / "t.db", MANY_ROWS), tmp_path / "t.db.gz"
    packed.write_bytes(gzip.compress(path.read_bytes()))
    assert ours(packed, "a", "b") == sqlites(path, "a", "b")


def test_rows_that_are_only_in_the_write_ahead_log(tmp_path):
    path = written(tmp_path / "t.db", MANY_ROWS)
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript(
            "pragma journal_mode = wal; update t set a = 5; insert into t select id + 6000, a, b from t"
        )
        assert ours(path, "a") == [(5,)] * 12_000


def test_an_empty_text_is_no_number(tmp_path):
    path = written(tmp_path / "t.db", "create table t (w, a)", [("", ""), ("x" * 2000, ""), ("", 3)])
    assert ours(path, "a") == [(None,), (None,), (3,)]


@pytest.mark.parametrize("value", ["x", "12", 1.5, b"", b"\1"])
def test_another_type_is_refused(tmp_path, value):
    with pytest.raises(InputError, match="wrong type"):
        ours(written(tmp_path / "t.db", "create table t (a)", [(1,), (value,)]), "a")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("create table u (a)", "no such table: t"),
        ("create table u (a); create view t as select a from u", "t is not a stored table"),
        ("create table t (b)", "no such column: a"),
        ("create table t (b, a as (b + 1))", "the column a is not stored"),
        ("create table t (a primary key) without rowid", "t was made WITHOUT ROWID"),
    ],
)
def test_another_schema_is_refused(tmp_path, script, cause):
    with pytest.raises(InputError, match=cause):
        ours(written(tmp_path / "t.db", script), "a")


def test_a_page_that_is_its_own_child_is_refused(tmp_path):
    content = bytearray(written(path := tmp_path / "t.db", MANY_ROWS).read_bytes())
    content[512 + 3 : 512 + 5], content[512 + 8 : 512 + 12] = b"\0\0", (2).to_bytes(4)
    path.write_bytes(content)
    with pytest.raises(InputError, match="corrupt"):
        ours(path, "a")


def test_a_damaged_page_gives_an_error_or_what_sqlite_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_BATCH_BYTES", 1024)
    path, chance = written(tmp_path / "t.db", MANY_ROWS + "delete from t where id > 150; vacuum"), random.Random(0)
    intact, refused = path.read_bytes(), 0
    for _ in range(400):
        content = bytearray(intact)
        place = chance.randrange(1, len(content) // 512) * 512 + chance.randrange(chance.choice([20, 512]))
        content[place] = chance.randrange(256)
        path.write_bytes(content)
        try:
            read = ours(path, "a", "b")
        except InputError:
            refused += 1
        else:
            assert read == sqlites(path, "nullif(a, '')", "nullif(b, '')")
    assert 50 < refused < 350


def recurring(path, own, *shared, **options):
    """The rows put together again, and how many distinct ones were kept."""
    with database_file.open_database(ProfileFile.of(list_files([path])[0][0])) as opened:
        rows, distinct = opened.recurring_integers("t", {own: own}, {name: name for name in shared}, **options)
    return rows.hstack(distinct[rows["recurring"]]).drop("recurring").rows(), len(distinct)


@given(
    st.lists(st.tuples(*[st.none() | st.sampled_from([0, 1, 2, 255, 256, -1, 2**40, 2**63 - 1])] * 3), max_size=60),
    st.sampled_from([0, 3, 600]),
    st.sampled_from(["true", "t.a > 1", "false"]),
)
def test_recurring_columns_give_the_same_rows(tmp_path_factory, rows, text_bytes, where):
    rows = [(a, b, "x" * (text_bytes * (at % 3)), at * 99, c) for at, (a, b, c) in enumerate(rows)]
    path = written(tmp_path_factory.mktemp("db") / "t.db", "create table t (a, b, w, own, c)", rows)
    assert recurring(path, "own", "a", "b", "c", where=where)[0] == sqlites(path, "own", "a", "b", "c", where=where)


def test_recurring_columns_are_kept_once_in_each_batch(tmp_path, monkeypatch):
    path = written(tmp_path / "t.db", MANY_ROWS + "update t set a = 1000 + id % 7, b = 1000 + id; vacuum")
    assert recurring(path, "b", "a") == (sqlites(path, "b", "a"), 7)
    monkeypatch.setattr(database, "_BATCH_BYTES", 10_000)
    assert recurring(path, "b", "a")[0] == sqlites(path, "b", "a")


@pytest.mark.parametrize("width", [40, 130, 300])
def test_wide_tables(tmp_path, width):
    """Past 127 bytes, a header's length takes two."""
    names = [f"c{at}" for at in range(width)]
    rows = [[2**62 + (at == row % width) for at in range(width)] for row in range(-3, 40)]
    path = written(tmp_path / "t.db", f"create table t ({', '.join(names)})", rows, 4096)
    assert ours(path, *names) == recurring(path, *names)[0] == sqlites(path, *names)
