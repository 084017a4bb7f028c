-- Car theft in Peninsular Malaysia, 2016 to 2023: the input of the vehicle_theft study
--
--     crimedb run sql/prepare/vehicle_theft.sql --db malaysia.duckdb --set folder=DIR
--     crimedb report sql/vehicle_theft.sql --db malaysia.duckdb -o malaysia.html
--
-- DIR holds crime_district.csv (Royal Malaysia Police), and census_district.csv and
-- districts.geojson (Department of Statistics Malaysia).

-- The file mixes totals in with the detail.
CREATE TEMP TABLE thefts AS
SELECT state, district, sum(crimes) AS thefts, count(DISTINCT date) AS years
FROM read_csv(getvariable('folder') || '/crime_district.csv')
WHERE type = 'theft_vehicle_motorcar' AND district <> 'All'
  AND state NOT IN ('Malaysia', 'Sabah', 'Sarawak')
GROUP BY ALL;

CREATE TEMP TABLE census AS
SELECT shapes.state, shapes.district, geom, figures.* EXCLUDE (state, district)
FROM read_areas(getvariable('folder') || '/districts.geojson') shapes
JOIN read_csv(getvariable('folder') || '/census_district.csv') figures USING (code_state_district)
WHERE year = 2020 AND shapes.state NOT IN ('Sabah', 'Sarawak', 'W.P. Labuan');

-- Crime is counted by police district, and the cities are split. A join by name would lose this:
SELECT count(*) AS police_districts_lost, sum(n_events) AS thefts_lost,
       round(max(share_of_events_lost), 3) AS share_of_thefts_lost
FROM audit_join(thefts, district, census, district, events := thefts)
WHERE side = 'source';

-- The crosswalk puts each police district in the census district that holds most of it. It is
-- model-labelled from the places' names, not official, and the borders in the Klang Valley only
-- roughly agree. Four census districts have no police district of their own and join their parent.
CREATE TEMP TABLE crosswalk AS
SELECT unnest(members) AS district, area FROM (VALUES
    ('Johor Bahru', ['Iskandar Puteri', 'Johor Bahru Selatan', 'Johor Bahru Utara', 'Nusajaya', 'Seri Alam']),
    ('Kulai', ['Kulaijaya']),
    ('Tangkak', ['Ledang']),
    ('Bandar Baharu', ['Bandar Bharu']),
    ('Kota Setar', ['Pokok Sena']),
    ('Gua Musang', ['Kecil Lojing']),
    ('Seremban', ['Nilai']),
    ('Cameron Highlands', ['Cameron Highland']),
    ('Lipis', ['Kuala Lipis']),
    ('Batang Padang', ['Tapah']),
    ('Hilir Perak', ['Bagan Datuk']),
    ('Hulu Perak', ['Gerik', 'Pengkalan Hulu']),
    ('Kinta', ['Batu Gajah', 'Ipoh']),
    ('Kuala Kangsar', ['Sungai Siput']),
    ('Larut Dan Matang', ['Taiping']),
    ('Muallim', ['Tanjong Malim']),
    ('Perlis', ['Arau', 'Kangar', 'Padang Besar']),
    ('Klang', ['Klang Selatan', 'Klang Utara']),
    ('Petaling', ['Petaling Jaya', 'Serdang', 'Sg. Buloh', 'Shah Alam', 'Subang Jaya', 'Sungai Buloh']),
    ('Ulu Langat', ['Ampang Jaya', 'Kajang']),
    ('Ulu Selangor', ['Hulu Selangor']),
    ('Kuala Terengganu', ['Kuala Nerus']),
    ('W.P. Kuala Lumpur', ['Brickfields', 'Cheras', 'Dang Wangi', 'Sentul', 'Wangsa Maju'])
) areas(area, members);

CREATE TEMP TABLE area_thefts AS
SELECT coalesce(area, district) AS name, sum(thefts) AS thefts
FROM thefts LEFT JOIN crosswalk USING (district) GROUP BY ALL;

CREATE TEMP TABLE area_census AS
SELECT coalesce(area, district) AS name, ST_Union_Agg(geom) AS geom,
       sum(population_total) AS people,
       people / sum(area_km2) AS density,
       sum(sex_male) / people AS male,
       sum(ethnicity_bumi) / people AS bumiputera,
       sum(ethnicity_chinese) / people AS chinese,
       sum(ethnicity_indian) / people AS indian,
       sum(nationality_non_citizen) / people AS non_citizen,
       sum(age_15_64) / people AS working_age
FROM census LEFT JOIN crosswalk USING (district) GROUP BY coalesce(area, district);

-- What is lost through the crosswalk:
SELECT count(*) AS areas_unmatched, coalesce(max(share_of_events_lost), 0) AS share_of_thefts_lost
FROM audit_join(area_thefts, name, area_census, name, events := thefts);

CREATE TABLE districts AS
SELECT name AS id, name, geom, thefts::BIGINT AS crimes,
       people * (SELECT max(years) FROM thefts) AS exposure,
       area_census.* EXCLUDE (name, geom, people)
FROM area_census JOIN area_thefts USING (name);
