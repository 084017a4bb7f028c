-- What goes with high crime rates, and where the risk lies
--
-- This follows the vehicle-theft study of Zulkifli, Razali, Masseran and Ismail (Sains Malaysiana
-- 44, 2015). It reads one table, `districts`: `id, name, geom` (with a CRS), `crimes`, `exposure`
-- (person-years), and any number of numeric traits. Without that table it takes the bundled data.
SET VARIABLE data = if(
    EXISTS (FROM (SHOW TABLES) WHERE name ILIKE 'districts'),
    'The table districts',
    'Murders in North Carolina''s counties, 1980 to 1996 (FBI Uniform Crime Reports)'
);

CREATE TABLE IF NOT EXISTS districts AS
SELECT fips AS id, name, geom, sum(murders)::BIGINT AS crimes, sum(population)::BIGINT AS exposure,
       avg(density) AS density, avg(income) AS income, avg(percent_young) AS young,
       avg(percent_male) AS male, avg(unemployment_payments) AS unemployment
FROM demo_data('nc_counties') LEFT JOIN demo_data('nc_murders') USING (fips)
GROUP BY ALL;

SELECT getvariable('data') AS data, count(crimes) AS districts, sum(crimes) AS crimes FROM districts;

CREATE TABLE neighbors AS FROM contiguity_weights(districts, id, geom);

-- ## The rates
-- @map(geom, per_100k, label := name, tooltip := crimes, title := 'Recorded rate',
--      legend := 'Crimes a year per 100,000')
SELECT name, geom, crimes, 1e5 * crimes / exposure AS per_100k FROM districts;

-- Do neighbours have similar rates? Moran's I is near 0 if not.
SELECT n AS districts, round(statistic, 3) AS moran_i, round(z, 2) AS z, p_permutation, notes
FROM moran_rate(districts, id, crimes, exposure, neighbors);

SET VARIABLE formula = (
    SELECT 'crimes ~ ' || string_agg('tertile(`' || column_name || '`)', ' + ')
    FROM (DESCRIBE districts)
    WHERE column_name NOT IN ('id', 'name', 'geom', 'crimes', 'exposure')
);

CREATE TABLE models AS
SELECT 'Poisson' AS name, * FROM poisson_fit(districts, getvariable('formula'), exposure := exposure)
UNION ALL
SELECT 'negative binomial', * FROM nb_fit(districts, getvariable('formula'), exposure := exposure)
UNION ALL
SELECT 'reduced negative binomial', *
FROM nb_fit(districts, getvariable('formula'), exposure := exposure, eliminate := 0.05);

CREATE TABLE reduced AS FROM models WHERE name LIKE 'reduced%';

-- ## The model
-- Each trait is cut into low, medium and high thirds. A lower AIC is a better model, and a small
-- `lr_p` says that the counts vary more than Poisson allows. The reduced model keeps only the traits
-- that are significant at 5%.
SELECT name AS model, len(coefficients) AS terms, round(aic, 1) AS aic, round(bic, 1) AS bic,
       round(alpha, 3) AS alpha, printf('%.2g', lr_p)::DOUBLE AS lr_p, notes
FROM models ORDER BY aic DESC;

-- In the reduced model, a ratio of 1.5 is a rate 50% above that of the lowest third, with the other
-- traits held equal. These are differences between districts: they are not causes, and say nothing
-- of who commits the crimes.
-- @chart('coefficients', label := trait, x := rate_ratio, options := {reference: 1},
--        title := 'Rate against the lowest third', x_label := 'Rate ratio, with its 95% interval')
-- @table
SELECT regexp_replace(term, 'tertile\((.*)\)\[T\.(.*)\]', '\1: \2') AS trait,
       round(rate_ratio, 2) AS rate_ratio, round(ci_low, 2) AS ci_low, round(ci_high, 2) AS ci_high,
       printf('%.2g', p_value)::DOUBLE AS p_value
FROM rate_ratios(reduced);

CREATE TABLE risk AS
SELECT *, 1e5 * crimes / exposure AS per_100k, 1e5 * expected_rate AS fitted_per_100k
FROM count_predict(reduced, districts, exposure := exposure);

-- If the residuals still cluster, the model lacks something regional and its intervals are too
-- narrow.
SELECT round(statistic, 3) AS residual_moran_i, round(z, 2) AS z, p_permutation, notes
FROM moran(risk, id, pearson_residual, neighbors);

-- ## The risk
-- @map(geom, fitted_per_100k, label := name, tooltip := per_100k,
--      title := 'Rate that the model expects', legend := 'Crimes a year per 100,000')
SELECT name, geom, fitted_per_100k, round(per_100k, 1) AS per_100k FROM risk;

-- The highest rates, beside what the model expects of districts like them:
SELECT name, crimes, round(per_100k, 1) AS per_100k, round(fitted_per_100k, 1) AS fitted_per_100k,
       prediction_low || ' to ' || prediction_high AS expected_crimes
FROM (SELECT * REPLACE (prediction_low::BIGINT AS prediction_low,
                        prediction_high::BIGINT AS prediction_high) FROM risk)
ORDER BY per_100k DESC, name LIMIT 8;

CREATE TABLE surface_errors AS
FROM idw_cv(risk, geom, per_100k, powers := [1, 2, 3, 4], neighbors := 12);

-- ## A smooth surface
-- Inverse distance weighting spreads the rates over the map. Each district is predicted here from
-- the others, and `r2` is the share of the variation that this explains. Near 0, the surface is no
-- better than the plain mean.
SELECT power, round(rmse, 2) AS rmse, round(mae, 2) AS mae, round(r2, 3) AS r2, notes
FROM surface_errors;

SET VARIABLE power = (SELECT arg_min(power, rmse) FROM surface_errors);
SET VARIABLE cell_size = (
    SELECT sqrt(sum(ST_Area_Spheroid(ST_Transform(geom, 'EPSG:4326'))) / 3000) FROM districts
);

CREATE TABLE surface AS
WITH cells AS (FROM make_grid(districts, geom, getvariable('cell_size')))
FROM idw(risk, geom, per_100k, cells, geom, power := getvariable('power'), neighbors := 12);

-- @map(geom, estimate, outlines := districts, title := 'Interpolated rate',
--      legend := 'Crimes a year per 100,000')
SELECT geom, estimate FROM surface;
