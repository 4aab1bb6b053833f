CREATE TABLE timing_schema (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
INSERT INTO timing_schema VALUES ('1');

CREATE TABLE timings (
    id {key} NOT NULL, at_us BIGINT NOT NULL, request_id TEXT NOT NULL, interface TEXT NOT NULL,
    status INTEGER NOT NULL, total_ms {double} NOT NULL, model TEXT, version TEXT, device TEXT,
    rows INTEGER, points INTEGER, surrogate_ms {double}, solved_by_odeint INTEGER,
    fallback_ms {double}, odeint_ms {double},
    max_abs_error {double}, max_rel_error {double}
);
CREATE INDEX timings_by_time ON timings (at_us, id);
CREATE INDEX timings_by_model ON timings (model, at_us, id);
CREATE INDEX timings_by_max_abs_error ON timings (model, version, max_abs_error) WHERE max_abs_error IS NOT NULL;
CREATE INDEX timings_by_max_rel_error ON timings (model, version, max_rel_error) WHERE max_rel_error IS NOT NULL;
INSERT INTO timings (
    at_us, request_id, interface, status, total_ms, model, version, device, rows, points,
    surrogate_ms, solved_by_odeint, fallback_ms, odeint_ms, max_abs_error, max_rel_error
) VALUES
    (1798804800000000, 'a', 'rest', 200, 9.0, 'pendulum', 'v1', 'cpu', 10, 100, 0.5, 0, NULL, 8.0, 1e-9, 2e-9),
    (1798804801000000, 'b', 'rest', 404, 0.1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

CREATE TABLE timing_tallies (
    model TEXT NOT NULL, version TEXT NOT NULL, measure TEXT NOT NULL, bucket INTEGER NOT NULL,
    amount BIGINT NOT NULL, PRIMARY KEY (model, version, measure, bucket)
);
INSERT INTO timing_tallies VALUES
    ('', '', 'dropped', 0, 5),
    ('', '', 'requests', 404, 1),
    ('pendulum', 'v1', 'check_model_ns', 0, 500000),
    ('pendulum', 'v1', 'check_odeint_ns', 0, 8000000),
    ('pendulum', 'v1', 'checks', 0, 1),
    ('pendulum', 'v1', 'requests', 200, 1),
    ('pendulum', 'v1', 'rows', 0, 10),
    ('pendulum', 'v1', 'surrogate_ms', -35, 1),
    ('pendulum', 'v1', 'total_ms', 111, 1);

CREATE TABLE timing_writers (writer TEXT NOT NULL PRIMARY KEY, batch BIGINT NOT NULL);
INSERT INTO timing_writers VALUES ('5f0c6d1e8a7b4c3d9e2f1a0b9c8d7e6f', 2);
