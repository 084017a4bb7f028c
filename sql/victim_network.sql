-- Who reports a crime to the police, and what befalls whom
--
-- The study reads two tables. Where the database lacks them it makes them from a simulated survey,
-- whose answers say nothing about real crime. sql/prepare/victim_network.sql makes them from the
-- National Crime Victimization Survey.
--   survey:  id (of the respondent), weight, crime_type, reported_police ('Yes' or 'No'), and any
--            other answers
--   victims: a few kinds of victim to ask about, in some of the survey's other columns
CREATE TABLE IF NOT EXISTS survey AS FROM demo_data('simulated_victims');
CREATE TABLE IF NOT EXISTS victims AS
FROM (VALUES ('Female', 21, 'City'), ('Male', 21, 'City'), ('Female', 70, 'Rural')) t(sex, age, area);

-- ## Learn
-- A network links the answers that tell most about each other. It is learned here from three in
-- four respondents, and the others are kept back to test it.
CREATE TABLE training AS SELECT * EXCLUDE (id) FROM survey WHERE md5_number(id::VARCHAR) % 4 <> 0;
CREATE TABLE held_out AS SELECT * EXCLUDE (id) FROM survey WHERE md5_number(id::VARCHAR) % 4 = 0;
CREATE TABLE first_network AS FROM bbn_learn(training, weight := weight);
SELECT n, variables, edges, parameters, round(score) AS score, notes FROM first_network;

-- ## Validate
CREATE TABLE validation AS FROM bbn_validate(first_network, held_out, weight := weight);

-- The baseline treats all answers as unrelated. Higher is better for the log-likelihood, the
-- accuracy and the coverage, and lower for the error and the log-loss.
SELECT measure, variable, n, round(network, 3) AS network, round(baseline, 3) AS baseline, notes
FROM validation
WHERE variable IS NULL OR (measure <> 'share' AND variable IN ('reported_police', 'crime_type'));

-- Each dot is a random question. On the line, the network and the unseen respondents agree.
-- @chart('scatter', x := observed, y := network, label := question, options := {diagonal: true},
--        title := 'The network against held-out respondents',
--        x_label := 'Observed share', y_label := 'Probability in the network')
SELECT variable || ' = ' || state || ' given ' || evidence AS question, observed, network
FROM validation WHERE measure = 'share';

-- ## Draw
-- The held-out respondents now join the rest.
CREATE TABLE network AS FROM bbn_update(first_network, held_out, weight := weight);

-- A thicker arrow carries more information. An arrow need not point from cause to effect.
-- @chart('network', title := 'The whole network')
FROM bbn_edges(network);

-- Is each link of reporting found again when the rows are resampled?
WITH resampled AS (FROM bbn_bootstrap(training, replicates := 20, weight := weight, restarts := 0))
SELECT parent, child, round(strength, 3) AS strength, coalesce(confidence, 0) AS confidence
FROM bbn_edges(network) LEFT JOIN resampled USING (parent, child)
WHERE 'reported_police' IN (parent, child)
ORDER BY strength DESC;

-- ## Who reports to the police?
-- A share that rests on a handful of incidents (n) can be anywhere from 0 to 100%.
-- @chart('bars', label := kind, x := percent, title := 'Reporting by kind of crime',
--        x_label := 'Reported to the police, %')
WITH kinds AS (SELECT crime_type, count(*) AS incidents FROM survey WHERE weight > 0 GROUP BY ALL)
SELECT coalesce(crime_type::VARCHAR, '(blank)') || ' (n = ' || incidents || ')' AS kind,
       100 * posterior['Yes'] AS percent
FROM bbn_predict(network, kinds, 'reported_police')
ORDER BY percent DESC;

-- Take the first kind of victim:
FROM victims LIMIT 1;
SET VARIABLE victim = (SELECT victims FROM victims LIMIT 1);

-- This is the network's answer, beside the share among such victims in the survey.
SELECT state AS reported, round(probability, 3) AS probability, round(observed, 3) AS observed, n,
       round(ci_low, 3) AS ci_low, round(ci_high, 3) AS ci_high, notes
FROM bbn_check(network, survey, 'reported_police', evidence := getvariable('victim'), weight := weight);

-- How far does each fact move the probability of a report?
SELECT variable, value, round(change, 3) AS change, ignored
FROM bbn_explain(network, 'reported_police', getvariable('victim'), state := 'Yes');

-- ## What kind of crime, given the victim?
-- The likeliest for that victim, against the baseline of all victims:
SELECT state AS crime_type, round(probability, 3) AS probability, round(baseline, 3) AS baseline,
       ignored_evidence
FROM bbn_query(network, 'crime_type', evidence := getvariable('victim'))
ORDER BY probability DESC LIMIT 8;

-- And for each kind of victim:
SELECT * EXCLUDE (posterior) REPLACE (round(probability, 3) AS probability)
FROM bbn_predict(network, victims, 'crime_type');
