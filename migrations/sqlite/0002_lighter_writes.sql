-- One process holds the file, and it fetches nothing twice at once.
DROP TABLE claims;

-- Only pruning reads this index, and each new file dirties a random page of it. It is made again when pruning is set.
DROP INDEX responses_by_body;
