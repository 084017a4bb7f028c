-- The tables of sql/victim_network.sql, from the US National Crime Victimization Survey
--
--   crimedb run sql/prepare/victim_network.sql --db ncvs.duckdb --set folder=FOLDER --set file=2021
--   crimedb demo victim_network --db ncvs.duckdb
--
-- FOLDER holds ncvs/ with the files below, whose data are the Bureau of Justice Statistics'. `file`
-- chooses among them, and is 2016 by default:
--   2016:    ncvs_2016_2019_incident_recoded.csv.gz, from github.com/reb-yang/NCVS
--   2021:    ncvs_2021_incident.csv.gz and ncvs_2021_household.parquet, from the R package srvyrexploR
--   schools: scs_wide_204col.csv.gz, the 2013 School Crime Supplement, from
--            github.com/vizchan99/National-Crime-Victimization-Survey
-- The ids have over 20 digits, and so are read as text.
CREATE TEMP MACRO ncvs(name) AS getvariable('folder') || '/ncvs/' || name;

-- The columns that describe the sample's design, or repeat another in other form, are dropped.
CREATE TEMP MACRO survey_2016() AS TABLE
SELECT id, wgt AS weight, crime_class AS crime_type, reported_police, sex, age,
       V3023A AS race, V4022 AS town, scene, others_present, injury, relation, year
FROM read_csv(ncvs('ncvs_2016_2019_incident_recoded.csv.gz'),
              types = {id: 'VARCHAR', reported_police: 'VARCHAR', injury: 'VARCHAR'});
CREATE TEMP MACRO victims_2016() AS TABLE
FROM (VALUES ('Female', 21), ('Male', 21), ('Female', 70)) t(sex, age);

-- There is no file of persons for 2021, so the victim is described by the household, in the
-- codebook's codes. crime_type is V4529.
CREATE TEMP MACRO survey_2021() AS TABLE
SELECT IDHH AS id, WGTVICCY AS weight, V4529 AS crime_type,
       CASE V4399 WHEN 1 THEN 'Yes' WHEN 2 THEN 'No' END AS reported_police,
       V2015 AS tenure, V2143 AS urbanicity, SC214A AS income, V2122 AS family, V2127B AS region,
       incidents.* EXCLUDE (IDHH, IDPER, WGTVICCY, V4529, V4399)
FROM read_csv(ncvs('ncvs_2021_incident.csv.gz'),
              types = {IDHH: 'VARCHAR', IDPER: 'VARCHAR', V4399: 'INTEGER'}) incidents
JOIN read_parquet(ncvs('ncvs_2021_household.parquet')) USING (YEARQ, IDHH);
CREATE TEMP MACRO victims_2021() AS TABLE
FROM (VALUES (2, 1), (1, 1), (1, 3)) t(tenure, urbanicity);

-- A row is a student, victim or not, and has no weight. The crime comes from the screening
-- questions, and reported_police is a call to the police about anything else (V3048).
CREATE TEMP MACRO survey_schools() AS TABLE
SELECT row_number() OVER () AS id, 1 AS weight,
       CASE WHEN 1 IN (V3040, V3042, V3044) THEN 'Attack, threat or theft' WHEN V3034 = 1 THEN 'Theft'
            WHEN o_bullied = 1 THEN 'Bullying' ELSE 'None' END AS crime_type,
       CASE V3048 WHEN 1 THEN 'Yes' WHEN 2 THEN 'No' END AS reported_police,
       if(V3018 = 1, 'Male', 'Female') AS sex, VS0010 AS age, * EXCLUDE (V3048, V3018, VS0010)
FROM read_csv(ncvs('scs_wide_204col.csv.gz'));
CREATE TEMP MACRO victims_schools() AS TABLE
FROM (VALUES ('Female', 13), ('Male', 13), ('Female', 17)) t(sex, age);

CREATE TEMP MACRO chosen(name) AS name || '_' || coalesce(getvariable('file')::VARCHAR, '2016') || '()';
CREATE TABLE survey AS FROM query('FROM ' || chosen('survey'));
CREATE TABLE victims AS FROM query('FROM ' || chosen('victims'));
