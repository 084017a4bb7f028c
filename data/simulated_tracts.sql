-- Four simulated census tracts in each simulated precinct. Only crowding bears on delays.
WITH cells AS (
    SELECT 1 + east + 20 * north AS tract, east, north,
           1 + east // 2 + 10 * (north // 2) AS precinct
    FROM range(20) columns(east), range(12) rows(north)
),
draws AS (
    SELECT *,
           md5_number_lower('crowding' || precinct) / 2 ^ 64 AS shared,
           list_transform(range(5), lambda k: md5_number_lower(k || 'tract' || tract) / 2 ^ 64) AS u
    FROM cells
)
SELECT tract, (1500 + 4000 * u[1])::INTEGER AS population,
       round(2 + 16 * shared + 2 * u[2], 1) AS percent_crowded,
       round(30000 + 60000 * u[3], -2) AS income,
       round(3 + 9 * u[4], 1) AS percent_unemployed,
       round(70 + 25 * u[5], 1) AS percent_graduates,
       ST_SetCRS(ST_MakeEnvelope(4e5 + 1000 * east, 1e5 + 1000 * north,
                                 4e5 + 1000 * (east + 1), 1e5 + 1000 * (north + 1)),
                 'EPSG:32631') AS geom
FROM draws
ORDER BY tract
