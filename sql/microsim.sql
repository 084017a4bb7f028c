-- Victims of crime by ward, from a survey that has no geography
--
-- The study reads five tables. Any that you have not made first comes from a simulated city.
--   survey:   id, weight, victim (true or false), and a column for each variable of the census
--   census:   zone, variable, category, count
--   zones:    zone, ward, geom (polygons)
--   scenario: variable, category, becomes, share (of the people who change category)
--   sources:  description
CREATE TABLE IF NOT EXISTS survey AS SELECT * EXCLUDE (burgled) FROM demo_data('simulated_survey');
CREATE TABLE IF NOT EXISTS census AS FROM demo_data('simulated_census');
CREATE TABLE IF NOT EXISTS zones AS
SELECT zone, 'Ward ' || ward AS ward, geom FROM demo_data('simulated_zones');
CREATE TABLE IF NOT EXISTS scenario AS
SELECT DISTINCT variable, category, replace(category, 'unemployed', 'employed') AS becomes,
       0.5 AS share
FROM census WHERE category LIKE '%unemployed' ORDER BY ALL;
CREATE TABLE IF NOT EXISTS sources AS
SELECT 'A simulated city, census and survey. No figure here is real.' AS description;

FROM sources;

-- ## Make the census tables agree
-- A census changes small counts to protect people, so its tables give different totals for one
-- zone. Each table is scaled to the median of those totals.
CREATE TABLE harmonized AS
WITH counts AS (
    SELECT zone, zones.ward, variable, category, count FROM census LEFT JOIN zones USING (zone)
)
FROM harmonize_constraints(counts);

SELECT variable, count(DISTINCT category) AS categories, sum(original_count)::BIGINT AS published,
       sum(count) AS harmonized,
       count(DISTINCT zone) FILTER (count <> original_count) AS zones_changed
FROM harmonized GROUP BY ALL ORDER BY ALL;

-- ## What the tables know about victims
-- Each variable's percentage of the variance in who becomes a victim, alone and beyond the census
-- tables. The estimates below can't see what an unconstrained variable adds.
SELECT variable, constrained, round(100 * r_squared, 2) AS alone,
       round(100 * added_r_squared, 2) AS beyond_tables, notes
FROM rank_survey_variables(survey, harmonized, victim, weight := weight)
ORDER BY rank LIMIT 12;

-- ## A synthetic population
-- Simulated annealing fills each zone with survey records until it matches its tables.
CREATE TABLE population AS FROM microsim(survey, id, harmonized, weight := weight);
CREATE TABLE errors AS FROM microsim_errors(population, survey, id, harmonized);

-- The total absolute error (TAE) counts misplaced people, and the standardised one (SAE) divides it
-- by the expected total. No population can fit two tables that disagree about a variable they share.
SELECT coalesce(variable, 'all tables') AS variable, count(*) AS zones,
       count(*) FILTER (tae = 0) AS perfect_fits, sum(tae) AS tae, round(max(sae), 4) AS worst_sae
FROM (SELECT zone, variable, sum(tae) AS tae, sum(tae) / nullif(sum(expected), 0) AS sae
      FROM errors GROUP BY GROUPING SETS ((zone, variable), (zone)))
GROUP BY ALL ORDER BY perfect_fits DESC, variable;

-- @map(geom, sae, label := zone, tooltip := tae, title := 'Error of the synthetic population',
--      legend := 'SAE, all tables', breaks := [0.001, 0.005, 0.01])
SELECT zone, geom, tae, sae
FROM zones LEFT JOIN (
    SELECT zone, sum(tae) AS tae, sum(tae) / nullif(sum(expected), 0) AS sae FROM errors GROUP BY zone
) USING (zone);

-- ## Victims by ward
-- A rate is what the ward's kinds of people report in the whole survey. Its 95% interval covers the
-- survey's sampling error, and not what is particular to the place.
CREATE TABLE wards AS SELECT ward, ST_Union_Agg(geom) AS geom FROM zones GROUP BY ward;
CREATE TABLE ward_rates AS
SELECT zone AS ward, population::BIGINT AS population, 1000 * estimate AS per_1000,
       1000 * ci_low AS ci_low, 1000 * ci_high AS ci_high, notes
FROM small_area_estimates(survey, harmonized, victim, weight := weight, area := ward);

-- @map(geom, per_1000, label := ward, tooltip := struct_pack(ci_low, ci_high, population),
--      title := 'Estimated victims of crime by ward', legend := 'Victims a year per 1,000')
SELECT * EXCLUDE (notes) FROM wards LEFT JOIN ward_rates USING (ward);

-- @chart('bars', label := ward, x := per_1000, title := 'Wards, with 95% intervals',
--        x_label := 'Victims a year per 1,000')
FROM ward_rates ORDER BY per_1000 DESC LIMIT 200;

-- ## What if the population changed?
-- In each zone, this share of the people in a category moves to another:
FROM scenario;

CREATE TABLE changed_census AS
WITH moving AS (FROM harmonized JOIN scenario USING (variable, category))
SELECT zone, ward, variable, category, sum(count) AS count
FROM (
    SELECT zone, ward, variable, category, count FROM harmonized
    UNION ALL SELECT zone, ward, variable, category, -share * count FROM moving
    UNION ALL SELECT zone, ward, variable, becomes, share * count FROM moving
)
GROUP BY ALL;

CREATE TABLE what_if AS
SELECT ward, per_1000 AS before, 1000 * estimate AS after, after - before AS change
FROM small_area_estimates(survey, changed_census, victim, weight := weight, area := ward) changed
JOIN ward_rates ON changed.zone = ward_rates.ward;

-- The people who move take on the risk of their new category. That is an association in the
-- survey, and no proof that the change would cause it.
-- @map(geom, change, label := ward, tooltip := struct_pack(before, after),
--      title := 'Change in victims under the scenario', legend := 'Victims a year per 1,000')
FROM wards LEFT JOIN what_if USING (ward);
