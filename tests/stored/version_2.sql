-- How version_2.db was made, with `crimedb run`: format 1, with version 2 of networks and frontiers.
-- Never make it again.
ATTACH 'version_2.db' AS stored (BLOCK_SIZE 16384);
USE stored;

CREATE TABLE panel AS
SELECT fips, year, recorded, population, density FROM demo_data('simulated_underreporting');
CREATE TABLE survey AS
SELECT age, weapon, injury FROM demo_data('simulated_victims') WHERE id <= 1000;
CREATE TABLE later AS SELECT 999 AS age, weapon, injury FROM survey LIMIT 50;

CREATE TABLE frontier AS
FROM sfa_fit(panel, 'log(recorded / population) ~ log(density)', id := fips, period := year, anchor := 0.3);
CREATE TABLE network AS
WITH edges(parent, child) AS (VALUES ('age', 'injury'), ('weapon', 'injury'))
FROM bbn_fit(survey, edges);

CREATE TABLE questions (name VARCHAR, question VARCHAR);
INSERT INTO questions VALUES
    ('mean rate', $$SELECT avg(reporting_rate) FROM underreporting(frontier, panel, id := fips, period := year)$$),
    ('rates', $$SELECT sum(reporting_rate ^ 2) FROM underreporting(frontier, panel, id := fips, period := year)$$),
    ('slopes', $$SELECT sum(estimate) FROM coefficients(frontier)$$),
    ('amount', $$SELECT max(probability) FROM bbn_query(network, 'injury', evidence := {age: 30})$$),
    ('new code', $$SELECT sum(probability) FROM bbn_predict(network, later, 'injury')$$),
    ('new state', $$WITH updated AS (FROM bbn_update(network, later))
                    SELECT probability FROM bbn_query(updated, 'age') WHERE state = '999'$$);

SET VARIABLE asking = (
    SELECT string_agg(format('SELECT {} AS name, ({}) AS answer', $$'$$ || name || $$'$$, question), ' UNION ALL ')
    FROM questions
);
CREATE TABLE answers AS FROM query(getvariable('asking'));
FROM answers;
SELECT model::JSON ->> 'version' AS version FROM (FROM frontier UNION ALL BY NAME FROM network);
