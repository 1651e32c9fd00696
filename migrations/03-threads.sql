-- An exchange is known by its request, which it has before it is stored.
ALTER TABLE history ADD COLUMN request TEXT NOT NULL DEFAULT '';
-- The request of the exchange that it follows up on. Null for the first of a thread.
ALTER TABLE history ADD COLUMN follows TEXT;
-- Who answered, and how.
ALTER TABLE history ADD COLUMN details TEXT NOT NULL DEFAULT '{}';

UPDATE history SET request = 'exchange-' || id;

CREATE INDEX history_by_follows ON history (follows);

CREATE TRIGGER history_closes_gaps AFTER DELETE ON history BEGIN
    UPDATE history SET follows = old.follows WHERE follows = old.request;
END;
