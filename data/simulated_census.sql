-- Three simulated census tables of the simulated residents. As a census office does to protect
-- people, one count in 70 is moved up or down by one, so a zone's tables may disagree.
WITH counted AS (
    SELECT zone, ward, variable, category, count(*) AS count
    FROM (SELECT zone, ward, age_sex_living, class_tenure, tenure_cars_work
          FROM demo_data('simulated_residents'))
    UNPIVOT (category FOR variable IN (age_sex_living, class_tenure, tenure_cars_work))
    GROUP BY ALL
)
SELECT * REPLACE (
    count + CASE hash(zone || category) % 140 WHEN 0 THEN 1 WHEN 1 THEN -1 ELSE 0 END AS count)
FROM counted
ORDER BY zone, variable, category
