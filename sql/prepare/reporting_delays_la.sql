-- Crime in Los Angeles in 2020: the tables of sql/reporting_delays.sql
--
--     crimedb run sql/prepare/reporting_delays_la.sql --db la.duckdb --set folder=DIR
--     crimedb demo reporting_delays --db la.duckdb
--
-- DIR holds la_incidents/lapd_2020_head10k.csv.gz (LAPD crime reports; `--set file=` names another
-- export there) and la_boundaries/basic-car-areas.shp. That extract has too few rapes to model, so
-- all offences are taken. With a full export, `--set offences=RAPE`. The extract is no random
-- sample: 38% of it is from January, and seldom late, so the season seems to predict the delay.
CREATE TEMP MACRO file(name) AS getvariable('folder') || '/' || name;

CREATE TABLE areas AS
SELECT number AS area, geom FROM read_areas(file('la_boundaries/basic-car-areas.shp'));

CREATE TABLE reports AS
SELECT incident_id, occurred_at, reported_at,
       (SELECT min(area) FROM areas WHERE ST_Intersects(areas.geom, incidents.geom)) AS area,
       premises, victim_age, victim_sex, victim_ethnicity, geom
FROM read_incidents(file('la_incidents/' || coalesce(getvariable('file'), 'lapd_2020_head10k.csv.gz'))) incidents
WHERE regexp_matches(offence, coalesce(getvariable('offences'), ''));

-- These files have no census data, so the models have no social features: a constant is ignored.
-- Put tracts with their population and variables here to get them.
CREATE TABLE tracts AS SELECT geom, 1 AS population, 0 AS no_census_data FROM areas;
