-- A claim lasts seconds, and losing one only makes its fetch be repeated, so claims need no write-ahead log.
-- In the order of bytes, the index locks rows in the order that replicas sort them in.
ALTER TABLE claims SET UNLOGGED;
ALTER TABLE claims ALTER resource TYPE TEXT COLLATE "C";

-- Each new file dirties a random page of this index. With short keys it has far fewer.
DROP INDEX responses_by_body;
CREATE INDEX responses_by_body ON responses (substr(sha256, 1, 4)) WHERE sha256 IS NOT NULL;
