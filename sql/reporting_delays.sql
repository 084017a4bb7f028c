-- Who reports late, where, and how much is still to come
--
-- The study reads three tables, in one CRS. Where the database lacks them it makes them from a
-- simulated city, which says nothing about real crime. The scripts sql/prepare/reporting_delays*.sql
-- make them for New York and Los Angeles.
--
-- - `reports`: incident_id, occurred_at, reported_at, area, premises, victim_age, victim_sex,
--   victim_ethnicity, and geom, which is NULL where only the area is known
-- - `areas`: area, geom
-- - `tracts`: geom, population, and any rates or means that describe the residents
--
-- Whatever rests on fewer than five crimes is left blank, and no crime's location is shown.
CREATE TABLE IF NOT EXISTS reports AS FROM demo_data('simulated_reports');
CREATE TABLE IF NOT EXISTS areas AS SELECT precinct AS area, geom FROM demo_data('simulated_precincts');
CREATE TABLE IF NOT EXISTS tracts AS SELECT * EXCLUDE (tract) FROM demo_data('simulated_tracts');
SET VARIABLE country = coalesce(getvariable('country'), 'US');
SET VARIABLE follow_up = coalesce(getvariable('follow_up'), 120);
SET VARIABLE folds = coalesce(getvariable('folds'), 10);
CREATE OR REPLACE TEMP MACRO unless_few(n, figure) AS if(n >= 5, round(figure, 3), NULL);
CREATE OR REPLACE TEMP MACRO outcome(days) AS if(days = 1, 'within a day', 'within 30 days');

-- ## Audit
SELECT finding, suppress_small(count) AS count, unless_few(count, share) AS share, detail
FROM audit_incidents(reports);

-- The study keeps crimes at homes and workplaces, where the victim is likely to know the offender,
-- and where the area's residents may say something about the victim.
CREATE TABLE crimes AS
SELECT *, reporting_delay(occurred_at, reported_at) AS delay,
       unnest(calendar_features(occurred_at, getvariable('country')))
FROM reports
WHERE regexp_matches(premises, 'residen|dwelling|apartment|condominium|home\b|office|business'
                               || '|commercial|factory|warehouse', 'i')
QUALIFY incident_id IS NULL OR row_number() OVER (PARTITION BY incident_id ORDER BY reported_at) = 1;

SELECT (SELECT count(*) FROM reports) AS reports, count(*) AS at_homes_and_workplaces FROM crimes;

-- ## How late
-- An extract lacks the late reports of recent crimes, so the share as counted is too high.
CREATE TABLE shares AS FROM delay_shares(crimes, occurred_at, reported_at);
SELECT within_days, n, round(observed_share, 3) AS as_counted, round(share, 3) AS corrected,
       round(ci_low, 3) AS ci_low, round(ci_high, 3) AS ci_high, notes
FROM shares;

-- @chart('delay_curve', title := 'Share of crimes reported as the days pass')
SELECT * EXCLUDE (notes) FROM delay_shares(crimes, occurred_at, reported_at, within_days := range(366))
WHERE share IS NOT NULL;

SELECT quantile, observed_days AS as_counted, days AS corrected, ci_low, ci_high
FROM delay_quantiles(crimes, occurred_at, reported_at);

-- ## Where
CREATE TABLE area_shares AS FROM delay_shares(crimes, occurred_at, reported_at, by := area);

-- An area with few crimes can be far off by chance.
-- @map(geom, percent, by := outcome, label := area, suppress_small := 5, count := n,
--      title := 'Share reported promptly', legend := 'Percent, corrected')
SELECT area, geom, outcome(within_days) AS outcome, n, 100 * comparable_share AS percent
FROM areas CROSS JOIN (SELECT within_days FROM shares)
LEFT JOIN (SELECT grp AS area, * FROM area_shares) USING (area, within_days);

-- The tests and models below need cases that all had the same time to be reported. They take the
-- crimes that are at least `follow_up` days old (120 unless you set it) and were reported within
-- that time. Otherwise a recent date would seem to predict a prompt report.
CREATE TABLE cases AS
SELECT crimes.*, outcome(within_days) AS outcome, delay <= within_days AS prompt
FROM crimes, shares
WHERE delay BETWEEN 0 AND getvariable('follow_up')
  AND occurred_at::DATE BETWEEN since AND as_of - getvariable('follow_up')::INTEGER;

CREATE TABLE area_cases AS
SELECT area, areas.geom, outcome, count(*) AS n, count_if(prompt) AS n_prompt
FROM cases JOIN areas USING (area) GROUP BY ALL;

CREATE TABLE neighbors AS FROM contiguity_weights(areas, area, geom);
CREATE TABLE clusters AS
WITH compared AS (
    SELECT *, sum(n_prompt) OVER city / sum(n) OVER city AS usual
    FROM area_cases WINDOW city AS (PARTITION BY outcome)
)
FROM local_moran(compared, area, (n_prompt / n - usual) * sqrt(n), neighbors, by := outcome, alpha := 0.1);

-- Local Moran, at a false discovery rate of 10%. Each area's gap from the city's share is scaled so
-- that chance moves small areas no more than large ones. Low-low is a cluster of late reporting.
-- @map(geom, cluster, by := outcome, label := area, suppress_small := 5, count := n,
--      title := 'Clusters of prompt and of late reporting')
SELECT area, areas.geom, outcome, n, cluster
FROM areas CROSS JOIN (SELECT DISTINCT outcome FROM cases) LEFT JOIN clusters USING (area, outcome);

-- ## When
-- As counted, recent crimes seem to be reported ever more promptly. The correction removes that.
-- @chart('time_series', x := month, y := percent, series := estimate,
--        title := 'Reported within 30 days, by month of the crime')
WITH months AS (
    SELECT grp AS month, unless_few(n, 100 * observed_share) AS "as counted",
           unless_few(n, 100 * comparable_share) AS corrected
    FROM delay_shares(crimes, occurred_at, reported_at, within_days := 30,
                      by := date_trunc('month', occurred_at))
    WHERE n_since > 0
)
FROM months UNPIVOT INCLUDE NULLS (percent FOR estimate IN ("as counted", corrected));

-- When a victim no longer knows the day, the 1st or the 15th is written down. Such a date is an
-- effect of a late report and not a cause, so those days stand apart here, and are left out of the
-- event model. A kind of day with under five crimes counts as an ordinary day, since a blank could
-- be worked out from the total.
CREATE TABLE calendar AS
WITH kinds AS (
    SELECT *, if(first_or_15th, if(day(occurred_at) = 1, 'the 1st', 'the 15th'),
                 coalesce(special_day, if(public_holiday, 'public holiday', NULL))) AS kind
    FROM crimes, (SELECT min(as_of) AS as_of FROM shares)
    WHERE delay BETWEEN 0 AND 36499 AND reported_at::DATE <= as_of
),
days AS (
    SELECT *, if(kind IS NOT NULL AND count(*) OVER (PARTITION BY kind) >= 5, kind,
                 if(weekend, 'weekend', 'weekday')) AS day
    FROM kinds
)
SELECT grp AS day, suppress_small(n) AS n, unless_few(n, comparable_share) AS within_30_days,
       unless_few(n, comparable_low) AS ci_low, unless_few(n, comparable_high) AS ci_high
FROM delay_shares(days, occurred_at, reported_at, within_days := 30, by := day);

-- @chart('bars', label := day, x := within_30_days, title := 'Reported within 30 days, by kind of day',
--        x_label := 'Share, corrected')
-- @table
FROM calendar ORDER BY within_30_days;

-- @chart('scatter', x := day_of_year, y := median_delay, series := kind, label := day,
--        title := 'Median delay by day of the year', y_label := 'Days')
SELECT strftime(occurred_at, '%d %B') AS day, min(dayofyear(occurred_at)) AS day_of_year,
       if(first_or_15th, '1st or 15th', 'other days') AS kind, median(delay) AS median_delay
FROM cases WHERE outcome = outcome(30) GROUP BY ALL HAVING count(*) >= 5 ORDER BY kind DESC;

-- By month of the report, among reports that could have been prompt or `follow_up` days late:
CREATE TABLE report_months AS
SELECT monthname(reported_at) AS month, suppress_small(count(*)) AS n,
       unless_few(count(*), median(delay)) AS median_delay,
       unless_few(count(*), avg((delay <= 30)::INTEGER)) AS within_30_days
FROM crimes
WHERE delay BETWEEN 0 AND getvariable('follow_up') AND NOT first_or_15th
  AND reported_at >= (SELECT min(since) FROM shares) + getvariable('follow_up')::INTEGER
  AND reported_at::DATE <= (SELECT max(occurred_at::DATE) FROM crimes, shares
                            WHERE delay >= 0 AND reported_at::DATE <= as_of)
GROUP BY ALL ORDER BY min(month(reported_at));

FROM report_months;

-- ## The area model
-- The tracts' variables are carried to the areas, weighted by population.
CREATE TABLE residents AS
WITH numbers AS (SELECT geom, population, COLUMNS(* EXCLUDE (geom, population))::DOUBLE FROM tracts),
     long AS (UNPIVOT numbers ON COLUMNS(* EXCLUDE (geom, population)) INTO NAME variable VALUE figure)
SELECT area, grp AS variable, value
FROM areal_interpolate(long, geom, figure, areas, geom, population := population, kind := 'rate',
                       by := variable);
CREATE TABLE area_traits AS PIVOT residents ON variable USING any_value(value) GROUP BY area;

CREATE TABLE area_features AS
SELECT n_prompt / n AS share, * EXCLUDE (area, n_prompt) FROM area_cases JOIN area_traits USING (area);

-- Step 1 predicts an area's share from its residents, and step 2 what is left from its location.
-- An `r2` near or below 0 means no skill, and none can be expected above 1 - `noise_share`.
CREATE TABLE area_model AS FROM two_step_cv(area_features, 'share ~ .', geom, trials := n, by := outcome);
SELECT grp AS outcome, model, n AS areas, round(mse, 4) AS mse, round(r2, 2) AS r2,
       round(noise_share, 2) AS noise_share, learner, notes
FROM area_model;

-- @chart('bars', label := feature, x := importance, by := grp, x_label := 'Rise in squared error (% points²)',
--        title := 'What the area model relies on')
SELECT grp, feature, 1e4 * COLUMNS('^(importance|ci_low|ci_high)$'), notes
FROM feature_importance(area_features, 'share ~ .', geom := geom, trials := n, by := outcome);

-- ## The event model
-- A crime takes the variables of its tract, or those of its area where it has no exact location.
-- One whose victim's age is unknown stays in, and is marked so.
CREATE TABLE events AS
WITH dated AS (SELECT row_number() OVER () AS event, * FROM cases WHERE NOT first_or_15th),
located AS (
    SELECT event, tracts.* EXCLUDE (geom, population)
    FROM dated JOIN tracts ON ST_Intersects(tracts.geom, dated.geom)
    QUALIFY row_number() OVER (PARTITION BY event ORDER BY population DESC, ST_AsWKB(tracts.geom)) = 1
),
social AS (
    FROM located UNION ALL BY NAME
    SELECT event, area_traits.* EXCLUDE (area)
    FROM dated JOIN area_traits USING (area) ANTI JOIN located USING (event)
)
SELECT outcome, prompt, coalesce(dated.geom, ST_Centroid(areas.geom)) AS geom,
       weekend, season, public_holiday, special_day IS NOT NULL AS special_day,
       coalesce(victim_age, median(victim_age) OVER (), 0) AS victim_age,
       victim_age IS NULL AS victim_age_unknown,
       coalesce(victim_sex, 'unknown') AS victim_sex,
       coalesce(victim_ethnicity, 'unknown') AS victim_ethnicity, social.* EXCLUDE (event)
FROM dated JOIN areas USING (area) JOIN social USING (event);

-- The groups of features hold the columns that vary.
CREATE TABLE feature_groups AS
SELECT CASE WHEN name IN (SELECT variable FROM residents) THEN 'social'
            WHEN name LIKE 'victim%' THEN 'victim' ELSE 'time' END AS kind,
       list(name ORDER BY name) AS names
FROM (UNPIVOT (SELECT count(DISTINCT COLUMNS(* EXCLUDE (outcome, prompt, geom))) FROM events)
      ON COLUMNS(*) INTO NAME name VALUE levels)
WHERE levels > 1 GROUP BY kind;
SET VARIABLE groups = (SELECT map(list(kind ORDER BY kind), list(names ORDER BY kind)) FROM feature_groups);

CREATE TABLE event_model AS
FROM classify_cv(events, 'prompt ~ .', geom := geom, groups := getvariable('groups'),
                 folds := getvariable('folds'), by := outcome);

-- An AUC of 0.5 is no skill. The gain is the fall in log-loss from the base rate.
-- @chart('bars', label := features, x := gain, low := gain_low, high := gain_high, series := learner,
--        by := outcome, title := 'What predicts a prompt report', x_label := 'Gain over the base rate')
SELECT grp AS outcome, * FROM event_model WHERE features <> 'base rate';

SELECT grp AS outcome, features, learner, n, round(log_loss, 3) AS log_loss, round(auc, 3) AS auc, notes
FROM event_model;

CREATE TABLE importance AS
FROM feature_importance(events, 'prompt ~ .', geom := geom, folds := getvariable('folds'), by := outcome);

-- @chart('bars', label := feature, x := importance, by := grp, x_label := 'Rise in log-loss',
--        title := 'What the event model relies on')
FROM importance;

-- ## Still to come
-- The last months look low only because their late reports are not in yet.
CREATE TABLE nowcast AS
SELECT period_start AS month, suppress_small(reported_so_far) AS reported_so_far,
       unless_few(reported_so_far, round(expected_total)) AS expected_total,
       unless_few(reported_so_far, round(ci_low)) AS ci_low,
       unless_few(reported_so_far, round(ci_high)) AS ci_high, is_whole, notes
FROM delay_nowcast(crimes, occurred_at, reported_at, unit := 'month');

-- @chart('time_series', x := month, y := crimes, series := count, title := 'Crimes in each whole month')
SELECT month, 'expected' AS count, expected_total AS crimes, ci_low, ci_high FROM nowcast WHERE is_whole
UNION ALL
SELECT month, 'reported so far', reported_so_far, NULL, NULL FROM nowcast WHERE is_whole
ORDER BY count, month;

SELECT * EXCLUDE (is_whole) FROM nowcast ORDER BY month DESC LIMIT 6;
