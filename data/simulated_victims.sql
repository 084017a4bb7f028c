-- A simulated victim survey. Each answer is drawn from the ones before it; u holds the dice.
WITH dice AS (
    SELECT id, [hash(id * 16 + k) / 2 ** 64 FOR k IN range(11)] AS u FROM range(1, 8001) t(id)
), victims AS (
    SELECT *,
        if(u[1] < 0.52, 'Female', 'Male') AS sex,
        (16 + floor(69 * u[2] ** 1.4))::INTEGER AS age,
        CASE WHEN u[3] < 0.4 THEN 'City' WHEN u[3] < 0.75 THEN 'Suburb' ELSE 'Rural' END AS area,
        if(u[4] < if(age < 35, 0.7, 0.25) + if(area = 'City', 0.15, 0), 'Rents', 'Owns') AS home,
        if(age < 35, 0.45, 0.15) AS violent,
        violent * if(area = 'City', 0.5, 0.15) AS robbed,
        CASE WHEN u[5] < robbed THEN 'Robbery'
             WHEN u[5] < violent THEN 'Assault'
             WHEN u[5] < violent + if(area = 'Rural', 0.3, 0.15) THEN 'Burglary'
             WHEN u[5] < 0.92 THEN 'Theft'
             ELSE 'Vehicle theft' END AS crime_type,
        -- These three are asked only of those who met the offender.
        if(u[5] < violent, if(u[6] < if(sex = 'Female', 0.7, 0.3) * if(u[5] < robbed, 0.4, 1),
                              'Known', 'Stranger'), NULL) AS offender,
        if(u[5] < violent, if(u[7] < if(u[5] < robbed, 0.55, 0.2), 'Yes', 'No'), NULL) AS weapon,
        if(u[5] < violent, if(u[8] < if(weapon = 'Yes', 0.55, 0.2), 'Yes', 'No'), NULL) AS injury,
        if(u[9] < if(home = 'Owns', 0.85, 0.35), 'Yes', 'No') AS insured,
        MAP {'Robbery': 0.5, 'Assault': 0.3, 'Burglary': 0.4, 'Theft': 0.15, 'Vehicle theft': 0.7}[crime_type]
            + if(injury = 'Yes', 0.3, 0)
            + if(injury IS NULL AND insured = 'Yes', 0.2, 0)
            + if(sex = 'Female', 0.04, 0) AS reporting
    FROM dice
)
SELECT id, sex, age, area, home, insured, crime_type, offender, weapon, injury,
       if(u[10] < reporting, 'Yes', 'No') AS reported_police,
       round(if(area = 'Rural', 1200, 2000) * (0.6 + 0.8 * u[11]), 1) AS weight
FROM victims
