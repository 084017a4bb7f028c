-- Where murder clusters in North Carolina, 1980 to 1996
--
-- The study reads two tables. To run it on your own data, change these two statements.
--   counties: fips (an id), name, geom (polygons)
--   murders:  fips, year, murders, population
CREATE TABLE counties AS FROM demo_data('nc_counties');
CREATE TABLE murders AS SELECT fips, year, murders, population FROM demo_data('nc_murders');

CREATE TABLE w AS FROM contiguity_weights(counties, fips, geom);

-- Murder in North Carolina's counties, 1980 to 1996 (FBI Uniform Crime Reports).
-- Two counties are neighbours if they touch:
FROM weights_summary(w);

-- Do neighbouring counties have similar murder rates? Moran's I is near 0 if not.
-- A single year holds few murders in a small county, so its rate is mostly chance.
SELECT grp AS year, n AS counties, round(statistic, 3) AS moran_i, round(z, 2) AS z, p_permutation, notes
FROM moran(murders, fips, murders / population, w, by := year);

CREATE TABLE rates AS
WITH totals AS (
    SELECT fips, name, sum(murders) AS murders, sum(population) AS person_years
    FROM murders JOIN counties USING (fips)
    GROUP BY ALL
)
FROM smooth_rates(totals, murders, person_years);

-- All 17 years together, with the rates of small counties smoothed:
SELECT n AS counties, round(statistic, 3) AS moran_i, round(z, 2) AS z, p_permutation, notes
FROM moran(rates, fips, smoothed_rate, w);

CREATE TABLE clusters AS FROM local_moran(rates, fips, smoothed_rate, w, alpha := 0.1);

-- Hot spots (high-high) are counties with a high rate among neighbours with high rates, and cold
-- spots (low-low) the reverse. The false discovery rate is set to 10%, so about one in ten of these
-- may be chance. Only those with p_adjusted under 0.05 would pass the stricter default.
SELECT name AS county, cluster, murders,
       round(1e5 * smoothed_rate, 1) AS per_100k,
       round(1e5 * spatial_lag, 1) AS neighbors_per_100k,
       round(p_adjusted, 3) AS p_adjusted, notes
FROM clusters
WHERE cluster IN ('high-high', 'low-low')
ORDER BY cluster, per_100k DESC;
