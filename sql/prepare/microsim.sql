-- The tables of sql/microsim.sql for the 33 wards of Leeds, with the British Crime Survey
--
--   crimedb run sql/prepare/microsim.sql --db leeds.duckdb --set folder=FOLDER
--   crimedb demo microsim --db leeds.duckdb
--
-- FOLDER holds:
--   cakemap/age-sex-raw.csv, wards.gpkg: the 2011 census and its wards, from the CakeMap example
--       of github.com/Robinlovelace/spatial-microsim-book (ONS, Open Government Licence)
--   bcs_2007_08/bcs_2007_08_teaching.csv.gz: the survey's teaching set, UK Data Service SN 6891
-- The census also counts cars and social class, but this survey has neither.
CREATE TEMP MACRO age_sex(age, sex) AS lower(sex[1]) || CASE
    WHEN age < 25 THEN '16-24' WHEN age >= 75 THEN '75+'
    ELSE (age - (age + 5) % 10) || '-' || (age - (age + 5) % 10 + 9) END;

CREATE TABLE zones AS
SELECT code AS zone, name AS ward, geom
FROM read_areas(getvariable('folder') || '/cakemap/wards.gpkg')
WHERE code BETWEEN 'E05001411' AND 'E05001443';

-- The second header row names the columns, as in "Age : Age 16 - Sex : Males - Unit : Persons".
CREATE TABLE census AS
WITH download AS (
    SELECT column001 AS zone, COLUMNS('Age \d+ - ')
    FROM read_csv(getvariable('folder') || '/cakemap/age-sex-raw.csv', skip := 1, header := true)
),
long AS (
    SELECT zone, regexp_extract(heading, 'Age (\d+)', 1)::INT AS age,
           regexp_extract(heading, 'Sex : (\w+)', 1) AS sex, count
    FROM download UNPIVOT (count FOR heading IN (COLUMNS(* EXCLUDE zone)))
)
SELECT zone, 'age_sex' AS variable, age_sex(age, sex) AS category, sum(count)::BIGINT AS count
FROM long SEMI JOIN zones USING (zone)
WHERE age BETWEEN 16 AND 74
GROUP BY ALL;

CREATE TABLE survey AS
SELECT rowlabel AS id, tcindwt AS weight, bcsvictim = 'victim of crime' AS victim,
       age_sex(age, sex) AS age_sex, sex, livharm1 AS living, ethgrp2 AS ethnicity,
       educat3 AS education, work, tenure1 AS tenure, yrsarea AS years_in_area, rural2 AS rural,
       tcemdiqu2 AS deprivation_in_england
FROM read_table(getvariable('folder') || '/bcs_2007_08/bcs_2007_08_teaching.csv.gz');

CREATE TABLE scenario AS
SELECT 'age_sex' AS variable, sex || '16-24' AS category, sex || '25-34' AS becomes, 0.2 AS share
FROM unnest(['f', 'm']) sexes(sex);

CREATE TABLE sources AS
SELECT 'Adults of 16 to 74 in Leeds: 2011 census (ONS), British Crime Survey 2007-08 (Home Office).'
    AS description;
