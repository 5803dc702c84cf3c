"""The versions of a hunt's database. Each entry upgrades the one before it."""

_FIRST = """
    CREATE TABLE nights (id INTEGER PRIMARY KEY, time REAL, tip TEXT, status TEXT);
    CREATE TABLE tracks (id INTEGER PRIMARY KEY, probe TEXT, test TEXT, record TEXT,
                         UNIQUE (probe, test));
    CREATE TABLE cells (track INTEGER, night INTEGER, outcome TEXT, ratio REAL,
                        PRIMARY KEY (track, night)) WITHOUT ROWID;
    CREATE TABLE findings (id INTEGER PRIMARY KEY, track INTEGER, kind TEXT, night INTEGER,
                           closed INTEGER, reported INTEGER DEFAULT 0, notified INTEGER DEFAULT 0,
                           record TEXT);
    CREATE INDEX by_track ON findings (track)
    """

_NEW_TABLES = """
    ALTER TABLE nights ADD COLUMN invocation TEXT;
    ALTER TABLE findings ADD COLUMN alone INTEGER DEFAULT 0;
    CREATE TABLE members (track INTEGER, test TEXT, PRIMARY KEY (track, test)) WITHOUT ROWID
    """

# Version 1 has CTest's tests as `a.a`.
_UNDOUBLE_NAMES = """
    CREATE TEMP TABLE doubled AS
        SELECT id, substr(test, 1, length(test) / 2) AS half FROM tracks
        WHERE length(test) > 2 AND test = half || '.' || half;
    UPDATE OR IGNORE tracks SET test = half, record = json_set(record, '$.test', half)
        FROM doubled WHERE tracks.id = doubled.id;
    UPDATE findings SET record = json_set(record, '$.test', half)
        FROM doubled WHERE track = doubled.id;
    DROP TABLE doubled
    """

# Where more than 200 tests have had the very same nights, the first one's track stands for all.
_GROUP_STEADY_TESTS = """
    CREATE TEMP TABLE alike AS
        SELECT id, test, min(id) OVER same AS first, count(*) OVER same AS size
        FROM (
            SELECT id, test, json_remove(record, '$.test') AS history,
                   (SELECT group_concat(night || outcome) FROM cells WHERE track = id) AS nights
            FROM tracks
            WHERE test != '' AND id NOT IN (SELECT track FROM findings)
                AND json_type(record, '$.pending') = 'null'
                AND json_type(record, '$.before') = 'null'
                AND (SELECT count(*) FROM json_each(record, '$.seen')) = 1
        )
        WINDOW same AS (PARTITION BY history, nights);
    DELETE FROM alike WHERE size <= 200;
    INSERT INTO members SELECT first, test FROM alike;
    DELETE FROM cells WHERE track IN (SELECT id FROM alike WHERE id != first);
    DELETE FROM tracks WHERE id IN (SELECT id FROM alike WHERE id != first);
    UPDATE tracks
        SET test = '(group ' || id || ')',
            record = json_set(record, '$.test', '(group ' || id || ')')
        WHERE id IN (SELECT first FROM alike);
    DROP TABLE alike
    """

FORMATS = [_FIRST, ";".join([_NEW_TABLES, _UNDOUBLE_NAMES, _GROUP_STEADY_TESTS])]
