-- How much crime goes unreported, and whether the records can tell
--
-- This follows a stochastic-frontier study of property crime in Minas Gerais (2018), and asks of
-- each model whether the data support its figure. It reads three tables. Where the database lacks
-- them, it takes **simulated crime** in North Carolina's counties, whose truth is known.
--
-- - `areas`: `id, name, geom`
-- - `crimes`: `id, year, population, recorded, homicides` for each area in five years or more, and
--   positive traits that explain crime, of which one at least changes over time
-- - `survey`: one `reporting_rate` from a victimisation survey, or no rows
CREATE TABLE IF NOT EXISTS areas AS SELECT fips AS id, name, geom FROM demo_data('nc_counties');
CREATE TABLE IF NOT EXISTS crimes AS
SELECT fips AS id, * EXCLUDE (fips, true_crimes) FROM demo_data('simulated_underreporting');
CREATE TABLE IF NOT EXISTS survey (reporting_rate DOUBLE);

CREATE TABLE nearness AS FROM distance_weights(areas, id, geom, power := 2);

CREATE TABLE outcomes AS
WITH both_kinds AS (
    SELECT *, 'crime' AS outcome, recorded AS cases FROM crimes
    UNION ALL
    SELECT *, 'homicide (placebo)', homicides FROM crimes
),
rates AS (SELECT *, ln((cases + 1) / population) AS log_rate FROM both_kinds)
FROM spatial_lag(rates, id, log_rate, nearness, by := struct_pack(outcome, year));

CREATE TABLE crime_rates AS FROM outcomes WHERE outcome = 'crime';

-- With the counts in the formula, the frontiers can check that they are large enough.
SET VARIABLE plain = (
    SELECT 'log((cases + 1) / population) ~ ' || string_agg('log(`' || column_name || '`)', ' + ')
    FROM (DESCRIBE crimes)
    WHERE column_name NOT IN ('id', 'year', 'population', 'recorded', 'homicides', 'true_reporting_rate')
);
SET VARIABLE spatial = getvariable('plain') || ' + spatial_lag';
SET VARIABLE dynamic = getvariable('spatial') || ' + lag(log_rate)';

-- ## Which model?
-- The outcome is log((count + 1) / population), which keeps zero counts from faking a result. Every
-- area is a neighbour of every other, by inverse squared distance. Moran's I is near 0 if the rates
-- of near areas are unrelated:
SELECT grp AS year, round(statistic, 3) AS moran_i, round(z, 2) AS z, p_permutation, notes
FROM moran(crime_rates, id, log_rate, nearness, by := year);

-- What the traits leave unexplained may still be spatial. Where `robust_lm_lag` is the larger of
-- the robust tests, the neighbours' rate belongs in the model. An area's years are much alike, so
-- the tests take the latest alone.
WITH latest AS (FROM crime_rates QUALIFY year = max(year) OVER ())
SELECT test, round(statistic, 2) AS statistic, df, round(p_value, 4) AS p_value, notes
FROM spatial_diagnostics(latest, id, getvariable('plain'), nearness);

-- Hausman's test prefers fixed effects if an area's lasting level goes with its traits:
SELECT round(statistic, 2) AS statistic, df, round(p_value, 4) AS p_value, preferred, notes
FROM hausman(crime_rates, getvariable('plain'), id, period := year);

CREATE TABLE frontiers AS
SELECT 1 AS place, 'classic RE' AS name, *
FROM sfa_fit(outcomes, getvariable('plain'), id := id, period := year, by := outcome,
             time_varying := true, area_effects := false, period_effects := false)
UNION ALL
SELECT 2, 'RE', *
FROM sfa_fit(outcomes, getvariable('plain'), id := id, period := year, by := outcome, time_varying := true)
UNION ALL
SELECT 3, 'FE', *
FROM sfa_within_fit(outcomes, getvariable('plain'), id, period := year, by := outcome, time_varying := true)
UNION ALL
SELECT 4, 'spatial', *
FROM sfa_fit(outcomes, getvariable('spatial'), id := id, period := year, by := outcome, time_varying := true)
UNION ALL
SELECT 5, 'endogenous', *
FROM sfa_fit(outcomes, getvariable('dynamic'), id := id, period := year, by := outcome, time_varying := true,
             endogenous := ['spatial_lag', 'lag(log_rate)']);

CREATE TABLE verdicts AS
WITH models AS (SELECT * REPLACE (struct_pack(outcome := grp, place) AS grp) FROM frontiers),
     copies AS (FROM outcomes, (SELECT DISTINCT place FROM frontiers)),
     forced AS (
         SELECT outcome, place, avg(unreported_share) AS if_assumed
         FROM underreporting(models, copies, id := id, period := year, assume_identified := true,
                             by := struct_pack(outcome, place))
         GROUP BY ALL
     ),
     earned AS (
         SELECT outcome, place, any_value(basis) FILTER (basis <> 'no data') AS verdict
         FROM underreporting(models, copies, id := id, period := year, by := struct_pack(outcome, place))
         GROUP BY ALL
     )
SELECT place, name, outcome, if_assumed, mean_unreported, mean_low, mean_high, verdict, notes
FROM (SELECT *, grp AS outcome FROM frontiers) JOIN forced USING (outcome, place) JOIN earned USING (outcome, place);

-- ## The models side by side
-- A frontier reads a long tail of areas with too little recorded crime as under-reporting. The
-- classic random-effects (RE) model and the fixed-effects (FE) one blame it for every lasting
-- difference between areas. The others allow for ordinary differences too: `spatial` adds the
-- neighbours' rate, and `endogenous` adds last year's and instruments both. In all of them
-- under-reporting may grow or shrink over the years.
--
-- `if_assumed` is the mean of the areas' percentages unreported when a model is simply believed, and
-- `unreported` the level that the data support. Nearly every homicide is recorded, so a model that
-- finds as much missing there is measuring something else.
SELECT name AS model, outcome, round(100 * if_assumed, 1) AS if_assumed,
       round(100 * mean_unreported, 1) AS unreported, round(100 * mean_low, 1) AS low,
       round(100 * mean_high, 1) AS high, verdict,
       list_filter(notes, lambda note: note NOT LIKE 'The level is not identified%') AS notes
FROM verdicts ORDER BY place, outcome;

-- Their coefficients for crime, with standard errors:
WITH crime AS (SELECT * REPLACE (name AS kind) FROM frontiers WHERE grp = 'crime')
PIVOT (
    SELECT kind, term, format('{:.3f} ({:.3f})', estimate, std_error) AS cell
    FROM coefficients(crime) WHERE term NOT LIKE 'period[%' AND term <> 'Intercept'
) ON kind IN ('classic RE', 'RE', 'FE', 'spatial', 'endogenous') USING first(cell) ORDER BY term;

-- How well the RE model fits at each level, if that level is the same in every year. A finding needs
-- a hill that falls below the line on both sides. A plateau that reaches 0 is none.
-- @chart('likelihood_profile', by := outcome, title := 'What the records say of the level')
SELECT grp AS outcome, mean_unreported, loglik, cutoff, notes
FROM sfa_profile(outcomes, getvariable('plain'), id := id, period := year, by := outcome);

SET VARIABLE anchor = (SELECT reporting_rate::DOUBLE FROM survey);

CREATE TABLE chosen AS
FROM sfa_fit(crime_rates, getvariable('plain'), id := id, period := year,
             anchor := getvariable('anchor'), time_varying := getvariable('anchor') IS NULL);

CREATE TABLE corrected AS
FROM underreporting(chosen, crime_rates, id := id, period := year)
UNION ALL BY NAME SELECT NULL::DOUBLE AS true_reporting_rate WHERE false;

-- ## Official and corrected rates
-- These come from the RE model. If there is a survey, its mean is held at the survey's in every
-- year, since one survey tells nothing of a trend. With neither a survey nor an identified level
-- they are empty. The true figures are known only for simulated data.
SELECT (SELECT mode(basis) FROM corrected) AS basis, round(100 * mean_unreported, 1) AS unreported,
       (SELECT round(100 * (1 - avg(true_reporting_rate)), 1) FROM corrected) AS truly_unreported, notes
FROM chosen;

CREATE TABLE yearly AS
SELECT year, round(1e5 * sum(recorded) / sum(population)) AS official,
       round(1e5 * sum(recorded * correction_factor) / sum(population)) AS corrected,
       round(1e5 * sum(recorded / true_reporting_rate) / sum(population)) AS truth
FROM corrected WHERE basis <> 'no data' GROUP BY year;

-- @chart('time_series', x := year, y := per_100k, series := figure,
--        title := 'Official and corrected rates', y_label := 'Crimes per 100,000')
UNPIVOT yearly ON official, corrected, truth INTO NAME figure VALUE per_100k ORDER BY year;

FROM yearly ORDER BY year;

CREATE TABLE area_shares AS
SELECT id, name, geom, round(100 * avg(unreported_share), 1) AS estimate,
       round(100 * avg(share_low), 1) AS low, round(100 * avg(share_high), 1) AS high,
       round(100 * (1 - avg(true_reporting_rate)), 1) AS truth
FROM areas LEFT JOIN corrected USING (id) GROUP BY ALL;

-- ## Where
-- An area's share is less certain than the mean. Under an anchor that the records don't confirm, the
-- map shows only where recorded crime is lower than the traits predict.
-- @map(geom, percent, by := figure, label := name, title := 'Share of crime that goes unreported',
--      legend := 'Unreported, %')
SELECT name, geom, figure, percent
FROM area_shares UNPIVOT INCLUDE NULLS (percent FOR figure IN (estimate, truth))
QUALIFY count(percent) OVER (PARTITION BY figure) > 0;

-- The areas that report least:
SELECT name, estimate, low, high, truth FROM area_shares
WHERE estimate IS NOT NULL ORDER BY estimate DESC, name LIMIT 10;
