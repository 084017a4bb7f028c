-- Two years of simulated incidents in an invented city. data/README.md lists what is planted.
WITH draws AS (
    SELECT n, [(hash('city ' || n || ' ' || k) % 1000000 + 0.5) / 1e6 FOR k IN range(10)] AS u
    FROM range(8000) numbers(n)
), first_events AS (
    SELECT n, u,
        CASE WHEN u[1] < 0.3 THEN 'Burglary' WHEN u[1] < 0.55 THEN 'Vehicle theft'
             WHEN u[1] < 0.8 OR n < 100 THEN 'Assault' ELSE 'Robbery' END AS kind,
        floor(730 * u[2])::INTEGER AS any_day,
        200 * sqrt(-2 * ln(u[3])) AS spread
    FROM draws
), placed AS (
    SELECT n, u,
        CASE WHEN n < 100 THEN 'Vehicle theft' WHEN n < 700 THEN 'Robbery' ELSE kind END AS offence,
        CASE WHEN n < 100 THEN 702 + any_day % 28 WHEN n < 700 THEN any_day // 2
             ELSE any_day END AS day,
        CASE WHEN n < 100 THEN [4800, 4600] WHEN n < 700 THEN [4500, 1200]
             WHEN kind <> 'Burglary' AND u[5] < 0.3 THEN [1800, 2200] END AS spot,
        coalesce(spot[1] + spread * cos(2 * pi() * u[4]), 6000 * u[3]) AS east,
        coalesce(spot[2] + spread * sin(2 * pi() * u[4]), 6000 * u[4]) AS north
    FROM first_events
), events AS (
    SELECT n, u, offence, day, east, north FROM placed
    UNION ALL
    SELECT n + 8000, list_reverse(u), offence, day + 1 + floor(6 * u[6])::INTEGER,
        east + 120 * (u[7] - 0.5), north + 120 * (u[8] - 0.5)
    FROM placed WHERE offence = 'Burglary' AND u[5] < 0.2
), timed AS (
    SELECT *,
        TIMESTAMP '2023-01-01' + to_days(day) + to_minutes(floor(60 * CASE
            WHEN u[6] < 0.4 THEN 24 * u[7]
            WHEN offence = 'Burglary' THEN 7 + 3 * u[7] ELSE 19 + 5 * u[7] END)::INTEGER) AS began,
        began + to_minutes(if(offence IN ('Burglary', 'Vehicle theft'),
            floor(600 * u[8])::INTEGER, NULL)) AS ended,
        coalesce(ended, began) + to_days(if(u[9] < 0.55, 0, floor(-6 * ln(u[10]))::INTEGER)) AS known
    FROM events
)
SELECT printf('S%05d', n) AS incident_id, offence, began AS occurred_at, ended AS occurred_until,
    known AS reported_at,
    if(north < 3000, 'South', 'North') || if(east < 3000, '-west', '-east') AS area,
    NULL::VARCHAR AS premises,
    ST_SetCRS(ST_Point(round(-30 + east / 85394, 6), round(40 + north / 111035, 6)), 'EPSG:4326')
        AS geom,
    NULL::INTEGER AS victim_age, NULL::VARCHAR AS victim_sex, NULL::VARCHAR AS victim_ethnicity,
    []::VARCHAR[] AS flags
FROM timed WHERE known < DATE '2024-12-31'
ORDER BY n
