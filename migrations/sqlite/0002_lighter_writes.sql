-- One process holds the file, and it fetches nothing twice at once.
DROP TABLE claims;

DROP INDEX responses_by_body;
CREATE INDEX responses_by_body ON responses (substr(sha256, 1, 4)) WHERE sha256 IS NOT NULL;
