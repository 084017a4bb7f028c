-- A simulated city of 514,523 adults in 2,439 zones, whose true risks of crime are known.
-- The zones fill a disc, in three rings of wards. Poverty and youth peak near its middle.
WITH
squares AS (
    SELECT x, y, sqrt(x * x + y * y) / 28 AS distance,
           row_number() OVER (ORDER BY x * x + y * y, x, y) AS zone
    FROM range(-28, 29) xs(x), range(-28, 29) ys(y)
    QUALIFY zone <= 2439
),
zones AS (
    SELECT zone, x, y,
           (atan2(y + 0.1, x) / pi() + 1) / 2 AS bearing,
           CASE WHEN zone <= 222 THEN 1 + floor(3 * bearing)
                WHEN zone <= 888 THEN 4 + floor(9 * bearing)
                ELSE 13 + floor(21 * bearing) END::INT AS ward,
           least(0.95, greatest(0.05, 0.75 - 0.55 * distance + 0.2 * sin(x / 4 + 1) * cos(y / 5)
                                      + 0.2 * (hash(-zone) / 2 ** 64 - 0.5))) AS poverty,
           exp(-((x + 7) ** 2 + (y - 8) ** 2) / 70) AS youth
    FROM squares
),
-- Hashes serve as uniform random numbers that are the same in every run.
draws AS (
    SELECT id, id % 2439 + 1 AS zone,
           hash(10 * id) / 2 ** 64 AS u0, hash(10 * id + 1) / 2 ** 64 AS u1,
           hash(10 * id + 2) / 2 ** 64 AS u2, hash(10 * id + 3) / 2 ** 64 AS u3,
           hash(10 * id + 4) / 2 ** 64 AS u4, hash(10 * id + 5) / 2 ** 64 AS u5,
           hash(10 * id + 6) / 2 ** 64 AS u6, hash(10 * id + 7) / 2 ** 64 AS u7
    FROM range(1, 514524) ids(id)
),
people AS (
    SELECT id, zone, ward, x, y,
           u0 * (1 - 0.6 * youth) AS years,
           CASE WHEN years < 0.16 THEN '16-24' WHEN years < 0.36 THEN '25-34'
                WHEN years < 0.64 THEN '35-49' ELSE '50-74' END AS age,
           if(u1 < 0.49, 'male', 'female') AS sex,
           if(u2 < if(age = '16-24', 0.2, 0.78 - 0.25 * poverty), 'couple', 'single') AS living,
           if(u3 < 0.8 * poverty + if(age = '16-24', 0.15, 0), 'rented', 'owned') AS tenure,
           ['higher managerial', 'lower managerial', 'intermediate', 'small employer',
            'supervisory', 'semi-routine', 'routine', 'never worked', 'not classified'
           ][1 + floor(9 * u4 ** (if(tenure = 'rented', 1.1, 1.6) - 0.7 * poverty))::INT] AS class,
           CASE WHEN u5 < if(tenure = 'rented', 0.3, 0.05) + 0.25 * poverty THEN 'no car'
                WHEN u5 < 0.6 + 0.3 * poverty THEN 'one car' ELSE 'two cars' END AS cars,
           CASE WHEN u6 < if(age = '16-24', 0.35, 0.03) THEN 'student'
                WHEN u6 > 0.98 - 0.12 * poverty THEN 'unemployed'
                WHEN u6 > if(age = '50-74', 0.45, 0.75) THEN 'inactive' ELSE 'employed' END AS work,
           u7 < if(age = '16-24', 0.35, 0.15) + 0.3 * youth AS out_at_night
    FROM draws JOIN zones USING (zone)
)
SELECT * EXCLUDE (years),
       concat_ws('/', age, sex, living) AS age_sex_living,
       concat_ws('/', class, tenure) AS class_tenure,
       concat_ws('/', tenure, cars, work) AS tenure_cars_work,
       -- The census tables hold all that drives burglary, but not the nights out that add to crime.
       (0.015 + 0.03 * (tenure = 'rented')::INT + 0.02 * (age = '16-24')::INT
        + 0.015 * (living = 'single')::INT + 0.03 * (work = 'unemployed')::INT)::DOUBLE
           AS burglary_risk,
       0.07 + 2 * burglary_risk + 0.04 * (age < '35')::INT + 0.03 * (cars = 'no car')::INT
           + 0.08 * out_at_night::INT AS victim_risk
FROM people
