BEGIN TRANSACTION;
CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE jobs (
            name TEXT PRIMARY KEY,
            definition TEXT NOT NULL,
            asked BIGINT NOT NULL DEFAULT 0,
            ended BIGINT NOT NULL DEFAULT 0,
            reached BIGINT NOT NULL DEFAULT 0
        );
INSERT INTO "jobs" VALUES('j','{"sizes": [16, 32, 64, 128], "default": 32, "max_watts": 100.0, "target": 0.9, "max_epochs": 9, "higher_is_better": true, "eta": 0.5, "expected_runs": 50, "window": null, "seed": 0}',4,3,1);
CREATE TABLE trials (
            job TEXT NOT NULL REFERENCES jobs (name),
            id TEXT NOT NULL,
            number BIGINT NOT NULL,
            batch_size INTEGER NOT NULL,
            max_cost DOUBLE PRECISION,
            state TEXT NOT NULL,
            started DOUBLE PRECISION NOT NULL,
            lease_end DOUBLE PRECISION NOT NULL,
            ended BIGINT,
            epochs INTEGER NOT NULL DEFAULT 0,
            joules DOUBLE PRECISION NOT NULL DEFAULT 0,
            seconds DOUBLE PRECISION NOT NULL DEFAULT 0,
            metric DOUBLE PRECISION,
            estimated BOOLEAN NOT NULL DEFAULT FALSE,
            PRIMARY KEY (job, id),
            UNIQUE (job, number)
        );
INSERT INTO "trials" VALUES('j','t0',1,32,NULL,'reached',1790000600.0,1790000780.0,1,3,500.0,5.0,0.95,0);
INSERT INTO "trials" VALUES('j','t1',2,64,9.37496917548911937959e+02,'missed',1790001200.0,1790001380.0,2,6,900.0,9.0,0.7,1);
INSERT INTO "trials" VALUES('j','t2',3,16,1.58583040621988106974e+03,'out_of_memory',1790001800.0,1790001980.0,3,0,0.0,0.0,NULL,0);
INSERT INTO "trials" VALUES('j','t3',4,16,NULL,'running',1790002400.0,1790002580.0,NULL,1,100.0,1.0,0.2,0);
CREATE INDEX trials_by_end ON trials (job, ended);
COMMIT;
