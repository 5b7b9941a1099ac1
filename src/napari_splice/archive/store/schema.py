"""The tables of format 2, and how format 1 is read as, and turned into, format 2."""

import sqlite3

from napari_splice.archive.store.checksums import COLLAGE_PARTS, COVERED

APPLICATION_ID = int.from_bytes(b"SPLC")
FORMAT_VERSION = 2

_CASE = "case_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE"
_ONE_A_CASE = "case_id INTEGER PRIMARY KEY REFERENCES cases ON DELETE CASCADE"
_ONE_A_COLLAGE = "collage_id INTEGER PRIMARY KEY REFERENCES collages ON DELETE CASCADE"

# What a whole-slide search scans, what it reads for its shortlist and what it shows are in
# separate tables, so that each step reads only its own pages.
_SINCE_FORMAT_1 = [
    "TABLE state (key TEXT PRIMARY KEY, value) WITHOUT ROWID",
    """TABLE recipes (id INTEGER PRIMARY KEY AUTOINCREMENT, json TEXT UNIQUE NOT NULL,
        weights BLOB, checksum INTEGER)""",
    """TABLE statistics (recipe_id INTEGER PRIMARY KEY REFERENCES recipes ON DELETE CASCADE,
        data BLOB NOT NULL, checksum INTEGER)""",
    """TABLE cases (id INTEGER PRIMARY KEY AUTOINCREMENT, identity TEXT UNIQUE NOT NULL,
        name TEXT NOT NULL, location TEXT NOT NULL, mpp REAL NOT NULL, corrected_mpp REAL,
        remembered_mpp REAL, corrections TEXT NOT NULL, corrector TEXT NOT NULL,
        checksum INTEGER)""",
    "TABLE columns (id INTEGER PRIMARY KEY, name TEXT UNIQUE NOT NULL)",
    f"""TABLE labels (column_id INTEGER NOT NULL REFERENCES columns, {_CASE},
        value TEXT NOT NULL, spelling_key TEXT NOT NULL, checksum INTEGER,
        PRIMARY KEY (column_id, case_id)) WITHOUT ROWID""",
    "INDEX labels_by_key ON labels (column_id, spelling_key)",
    "INDEX labels_by_case ON labels (case_id)",
    f"""TABLE collages (id INTEGER PRIMARY KEY AUTOINCREMENT, {_CASE},
        recipe_id INTEGER NOT NULL REFERENCES recipes ON DELETE CASCADE,
        patches INTEGER NOT NULL, barcodes BLOB NOT NULL, checksum INTEGER,
        vectors_checksum INTEGER, tiles_checksum INTEGER, thumbnails_checksum INTEGER,
        UNIQUE (case_id, recipe_id))""",
    f"""TABLE vectors ({_ONE_A_COLLAGE}, boxes BLOB NOT NULL, shares BLOB NOT NULL,
        vectors BLOB NOT NULL)""",
    f"TABLE tiles ({_ONE_A_COLLAGE}, boxes BLOB NOT NULL, vectors BLOB NOT NULL)",
    f"TABLE thumbnails ({_ONE_A_COLLAGE}, images BLOB NOT NULL)",
]
_SINCE_FORMAT_2 = [
    """TABLE changes (id INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, user TEXT NOT NULL,
        kind TEXT NOT NULL, source TEXT NOT NULL, undoes INTEGER)""",
    f"""TABLE edits ({_CASE}, name TEXT NOT NULL, change_id INTEGER NOT NULL REFERENCES changes,
        old TEXT, new TEXT, by_hand INTEGER NOT NULL,
        PRIMARY KEY (case_id, name, change_id)) WITHOUT ROWID""",
    "INDEX edits_by_change ON edits (change_id)",
    f"""TABLE corrections ({_CASE}, author TEXT NOT NULL, mpp REAL, digest TEXT NOT NULL, data BLOB,
        checksum INTEGER, PRIMARY KEY (case_id, author))""",
    "TABLE column_choices (id INTEGER PRIMARY KEY AUTOINCREMENT, json TEXT UNIQUE NOT NULL)",
    f"""TABLE outlines (id INTEGER PRIMARY KEY AUTOINCREMENT, {_CASE} UNIQUE,
        outline BLOB NOT NULL)""",
    f"TABLE overviews ({_ONE_A_CASE}, picture BLOB NOT NULL, checksum INTEGER)",
    f"""TABLE rescans ({_CASE}, earlier_id INTEGER NOT NULL REFERENCES cases ON DELETE CASCADE,
        PRIMARY KEY (case_id, earlier_id)) WITHOUT ROWID""",
    "INDEX cases_by_location ON cases (location)",
    "INDEX rescans_by_earlier ON rescans (earlier_id)",
    f"""TABLE colour_overviews ({_ONE_A_CASE}, box BLOB NOT NULL, picture BLOB NOT NULL,
        checksum INTEGER)""",
    # `codes` comes last, so that reading the rest leaves its pages alone.
    """TABLE tile_codes (id INTEGER PRIMARY KEY AUTOINCREMENT,
        collage_id INTEGER NOT NULL REFERENCES collages ON DELETE CASCADE, level INTEGER NOT NULL,
        side REAL NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL, checksum INTEGER,
        sizes BLOB NOT NULL, checks BLOB NOT NULL, centres BLOB NOT NULL, codes BLOB NOT NULL,
        UNIQUE (collage_id, level))""",
]

# Format 2 in terms of format 1.
_PATIENT_KEY = "CASE column_id WHEN 2 THEN patient_key(value) ELSE spelling_key END"
_MISSING = "is_missing((SELECT name FROM main.columns WHERE id = column_id), value)"
_CORRECTIONS = """SELECT id, corrector, remembered_mpp, corrections, NULL,
    checksum(id, corrections, NULL) FROM main.cases WHERE corrections != ''"""
_CHECKSUMS = {
    table: {"checksum": f"checksum({COVERED[table]})"}
    for table in ("recipes", "statistics", "cases", "labels", "collages")
}
_CHECKSUMS["collages"] |= {
    f"{part}_checksum": f"(SELECT checksum(collage_id, {columns}) FROM {part} "
    "WHERE collage_id = id)"
    for part, columns in COLLAGE_PARTS.items()
}
_FORMAT_1_ROWS = {
    "recipes": "main.recipes",
    "statistics": "main.yardstick",
    "cases": "(SELECT *, path AS location FROM main.cases)",
    "labels": f"""(SELECT column_id, case_id, value, {_PATIENT_KEY} AS spelling_key
        FROM main.labels WHERE NOT {_MISSING})""",
    "collages": "main.collages",
}


def create(connection: sqlite3.Connection) -> None:
    connection.executescript(f"""
        PRAGMA page_size = 8192;
        PRAGMA auto_vacuum = INCREMENTAL;
        PRAGMA application_id = {APPLICATION_ID};
        PRAGMA user_version = {FORMAT_VERSION};
        BEGIN;
        {"".join(f"CREATE {part};" for part in _SINCE_FORMAT_1 + _SINCE_FORMAT_2)}
        INSERT INTO columns (name) VALUES ('diagnosis'), ('patient'), ('site'), ('lab');
        INSERT INTO state VALUES ('recipe', NULL), ('collages', 0), ('labels', 0), ('drift', 0),
            ('fitted', 0);
        COMMIT;
    """)


def read_as_format_2(connection: sqlite3.Connection) -> None:
    """Let one connection see a file of format 1 as migrated, without writing to it."""
    connection.execute("PRAGMA temp_store = MEMORY")
    for table, rows in _FORMAT_1_ROWS.items():
        added = ", ".join(f"{value} AS {name}" for name, value in _CHECKSUMS[table].items())
        connection.execute(f"CREATE TEMP VIEW {table} AS SELECT *, {added} FROM {rows}")
    columns = "case_id, author, mpp, digest, data, checksum"
    connection.execute(f"CREATE TEMP VIEW corrections ({columns}) AS {_CORRECTIONS}")
    for part in _SINCE_FORMAT_2:
        if part.startswith("TABLE") and not part.startswith("TABLE corrections"):
            connection.execute(f"CREATE TEMP {part}")


def migrate(connection: sqlite3.Connection) -> None:
    """Turn format 1 into format 2, inside the caller's transaction."""
    run = connection.execute
    run("ALTER TABLE yardstick RENAME TO statistics")
    run("ALTER TABLE cases RENAME COLUMN path TO location")
    for part in _SINCE_FORMAT_2:
        run(f"CREATE {part}")
    run(f"INSERT INTO corrections {_CORRECTIONS}")
    # Format 1 took "NA" for a value. The history keeps what those cells said.
    if run(f"SELECT 1 FROM labels WHERE {_MISSING}").fetchone():
        run("""INSERT INTO changes VALUES (1, strftime('%Y-%m-%dT%H:%M:%SZ'), '', 'table',
            'upgrade, which cleared values such as NA', NULL)""")
        run("""INSERT INTO edits SELECT case_id, name, 1, value, NULL, 0
            FROM labels JOIN columns ON id = column_id WHERE is_missing(name, value)""")
        run(f"DELETE FROM labels WHERE {_MISSING}")
    run(f"UPDATE labels SET spelling_key = {_PATIENT_KEY} WHERE column_id = 2")
    for table, added in _CHECKSUMS.items():
        for name in added:
            run(f"ALTER TABLE {table} ADD COLUMN {name} INTEGER")
        run(f"UPDATE {table} SET ({', '.join(added)}) = ({', '.join(added.values())})")
    run(f"PRAGMA user_version = {FORMAT_VERSION}")
