-- Simulated crimes of 2022 and 2023, as an extract of 31 December 2023 holds them.
-- data/README.md gives the law of their delays.
WITH draws AS (
    SELECT id, list_transform(range(11), lambda k: md5_number_lower(k || 'crime' || id) / 2 ^ 64) AS u
    FROM range(1, 6001) crimes(id)
),
crimes AS (
    SELECT *, DATE '2022-01-01' + floor(730 * u[1])::INTEGER AS day,
           20 * u[2] AS east, 12 * u[3] AS north, (12 + floor(55 * u[4] ^ 2))::INTEGER AS victim_age,
           1 + floor(10 * u[2])::INTEGER + 10 * floor(6 * u[3])::INTEGER AS area
    FROM draws
),
odds AS (
    SELECT *, -1.8 + 1.3 * (victim_age < 18)::INTEGER
              + 2.4 * (md5_number_lower('crowding' || area) / 2 ^ 64 - 0.5)
              + 1.8 * exp(-((east - 15) ^ 2 + (north - 8) ^ 2) / 24) AS log_odds
    FROM crimes
),
delays AS (
    SELECT *, CASE WHEN u[5] < 1 / (1 + exp(-log_odds)) THEN floor(31 * (366 / 31) ^ u[6])
                   ELSE floor(32 ^ (u[6] ^ 2.5)) - 1 END::INTEGER AS delay
    FROM odds
)
SELECT id AS incident_id,
       -- Some who report late no longer know the day, and the 1st of the month is written down.
       if(delay > 30 AND u[7] < 0.15, date_trunc('month', day), day)::DATE
           + to_minutes(floor(1440 * u[8])::INTEGER) AS occurred_at,
       day + delay AS reported_at, area,
       CASE WHEN u[9] < 0.7 THEN 'residence' WHEN u[9] < 0.8 THEN 'office' ELSE 'street' END AS premises,
       victim_age, if(u[10] < 0.9, 'F', 'M') AS victim_sex,
       ['A', 'B', 'C'][1 + floor(3 * u[11])::INTEGER] AS victim_ethnicity,
       ST_SetCRS(ST_Point(4e5 + 1000 * east, 1e5 + 1000 * north), 'EPSG:32631') AS geom
FROM delays
WHERE day + delay <= DATE '2023-12-31'
ORDER BY id
