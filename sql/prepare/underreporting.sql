-- Theft and robbery in Minas Gerais, 2012 to 2018: the input of the underreporting study
--
--     crimedb run sql/prepare/underreporting.sql --db minas.duckdb --set folder=DIR
--     crimedb report sql/underreporting.sql --db minas.duckdb -o minas.html
--
-- DIR holds crimes_violentos_2012_2019.parquet, outras_naturezas_2012_2019.parquet and
-- vitimas_homicidio_2012_2019.parquet (the state's security secretariat, SEJUSP); population.csv and
-- municipalities.geojson (IBGE); and renda_per_capita_2010.csv and IDHM_2010.csv (IPEA).
CREATE TEMP MACRO file(name) AS getvariable('folder') || '/' || name;

-- Crime and population use IBGE's code without its seventh digit, which is a check digit.
CREATE TABLE areas AS
SELECT id::INT // 10 AS id, name, geom FROM read_areas(file('municipalities.geojson'));

-- 2019 has three months only.
CREATE TABLE crimes AS
WITH property AS (
    SELECT "Cod. IBGE" AS id, Ano AS year, sum(Registros)::BIGINT AS recorded
    FROM read_parquet([file('crimes_violentos_2012_2019.parquet'),
                       file('outras_naturezas_2012_2019.parquet')], union_by_name := true)
    WHERE Natureza IN ('Roubo Consumado', 'Furto Consumado') AND Ano <= 2018
    GROUP BY ALL
),
victims AS (
    SELECT "Cod. IBGE" AS id, Ano AS year, sum("Vítimas")::BIGINT AS homicides
    FROM read_parquet(file('vitimas_homicidio_2012_2019.parquet')) GROUP BY ALL
),
people AS (
    SELECT localidade AS id, ano AS year, populacao AS population FROM read_csv(file('population.csv'))
),
traits AS (
    SELECT "Código"::INT // 10 AS id, income."2010" AS income, development."2010" AS development
    FROM read_table(file('renda_per_capita_2010.csv')) income
    JOIN read_table(file('IDHM_2010.csv')) development USING ("Código")
)
SELECT *, population AS residents
FROM property JOIN victims USING (id, year) JOIN people USING (id, year) JOIN traits USING (id);

-- IBGE's survey of 2009 found 43% of the state's robberies unreported. It is for robbery alone, so
-- with theft included it is a rough anchor.
CREATE TABLE survey AS SELECT 0.57 AS reporting_rate;

SELECT count(DISTINCT id) AS municipalities, count(*) AS "rows", sum(recorded) AS recorded,
       sum(homicides) AS homicides
FROM crimes JOIN areas USING (id);
