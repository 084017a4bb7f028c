-- Where murder clusters in North Carolina, 1980 to 1996
--
-- The study reads two tables. To run it on your own data, change its first two statements.
--   counties: fips (an id), name, geom (polygons)
--   murders:  fips, year, murders, population
CREATE TABLE counties AS FROM demo_data('nc_counties');
CREATE TABLE murders AS SELECT fips, year, murders, population FROM demo_data('nc_murders');

CREATE TABLE w AS FROM contiguity_weights(counties, fips, geom);

CREATE TABLE rates AS
WITH totals AS (
    SELECT fips, name, sum(murders) AS murders, sum(population) AS person_years
    FROM murders JOIN counties USING (fips)
    GROUP BY ALL
)
FROM smooth_rates(totals, murders, person_years);

-- ## The murder rate
-- Murder in North Carolina's counties over all 17 years. A small county has few murders, so its
-- rate is mostly chance, and is smoothed towards that of the state.
-- @map(geom, per_100k, label := name, tooltip := murders,
--      title := 'Murder rate by county, 1980 to 1996', legend := 'Murders a year per 100,000',
--      caption := 'Source: FBI Uniform Crime Reports. Empirical Bayes rates.')
SELECT counties.name, geom, murders, 1e5 * smoothed_rate AS per_100k
FROM counties LEFT JOIN rates USING (fips);

-- @chart('time_series', x := year, y := per_100k, title := 'Murder rate of the state',
--        y_label := 'Murders per 100,000')
SELECT year, 1e5 * sum(murders) / sum(population) AS per_100k FROM murders GROUP BY year;

-- ## Do neighbours resemble each other?
-- Two counties are neighbours if they touch:
FROM weights_summary(w);

-- Moran's I is near 0 if neighbouring counties have unrelated murder rates. Year by year:
SELECT grp AS year, n AS counties, round(statistic, 3) AS moran_i, round(z, 2) AS z, p_permutation, notes
FROM moran(murders, fips, murders / population, w, by := year);

-- All 17 years together, with the rates of small counties smoothed:
SELECT n AS counties, round(statistic, 3) AS moran_i, round(z, 2) AS z, p_permutation, notes
FROM moran(rates, fips, smoothed_rate, w);

CREATE TABLE clusters AS FROM local_moran(rates, fips, smoothed_rate, w, alpha := 0.1);

-- Each dot is a county, and the slope of the line is Moran's I.
-- @chart('moran', x := per_100k, label := name, title := 'Each county against its neighbours',
--        x_label := 'Murders a year per 100,000')
SELECT name, cluster, 1e5 * smoothed_rate AS per_100k, 1e5 * spatial_lag AS spatial_lag
FROM clusters;

-- ## Hot and cold spots
-- Hot spots (high-high) are counties with a high rate among neighbours with high rates, and cold
-- spots (low-low) the reverse.
-- @map(geom, cluster, label := name, tooltip := per_100k, title := 'Clusters of murder')
SELECT counties.name, geom, cluster, round(1e5 * smoothed_rate, 1) AS per_100k
FROM counties LEFT JOIN clusters USING (fips);

-- The false discovery rate is set to 10%, so about one in ten of these may be chance. Only those
-- with p_adjusted under 0.05 would pass the stricter default.
SELECT name AS county, cluster, murders,
       round(1e5 * smoothed_rate, 1) AS per_100k,
       round(1e5 * spatial_lag, 1) AS neighbors_per_100k,
       round(p_adjusted, 3) AS p_adjusted, notes
FROM clusters
WHERE cluster IN ('high-high', 'low-low')
ORDER BY cluster, per_100k DESC;
