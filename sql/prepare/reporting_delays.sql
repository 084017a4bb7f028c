-- Rape in New York in 2017: the tables of sql/reporting_delays.sql
--
--     crimedb run sql/prepare/reporting_delays.sql --db nyc.duckdb --set folder=DIR
--     crimedb demo reporting_delays --db nyc.duckdb
--
-- DIR holds nyc_incidents/nypd_rape_2017.csv (NYPD complaints; `--set file=` names another export
-- there), and in nyc_areas/ precincts.shp, tracts_2010.shp and tracts_acs.csv (the City of New York
-- and the US Census Bureau).
CREATE TEMP MACRO file(name) AS getvariable('folder') || '/' || name;

-- The NYPD puts a rape at its precinct's station house, and gives ages in bands. Each band becomes
-- an age within it.
CREATE TABLE reports AS
SELECT incident_id, occurred_at, reported_at, area::INTEGER AS area, premises,
       MAP {'<18': 15, '18-24': 21, '25-44': 35, '45-64': 55, '65+': 70}[victim_age_group] AS victim_age,
       victim_sex, victim_ethnicity, if(false, geom, NULL) AS geom
FROM read_incidents(file('nyc_incidents/' || coalesce(getvariable('file'), 'nypd_rape_2017.csv')))
WHERE lower(offence) = 'rape';

CREATE TABLE areas AS
SELECT precinct::INTEGER AS area, geom FROM read_areas(file('nyc_areas/precincts.shp'));

CREATE TABLE tracts AS
SELECT geom, TotalPop AS population, 100 * Women / nullif(TotalPop, 0) AS percent_women,
       Hispanic AS percent_hispanic, Black AS percent_black, Asian AS percent_asian,
       replace(rtrim(Income, '+'), ',', '')::DOUBLE AS income, Poverty AS percent_poor, Unemployment AS percent_unemployed,
       Professional AS percent_professional
FROM read_areas(file('nyc_areas/tracts_2010.shp'))
JOIN read_csv(file('nyc_areas/tracts_acs.csv'), nullstr := ['', '(X)'])
  ON CensusTract::VARCHAR = '36' || ['061', '005', '047', '081', '085'][BoroCode::INTEGER] || CT2010;
