-- A simulated victim survey of 32,824 of the simulated residents, without their addresses.
-- Renters are harder to reach, and their weights make up for it.
WITH reached AS (
    SELECT *, if(tenure = 'rented', 1.5, 1)::DOUBLE AS weight,
           hash(10 * id + 8) / 2 ** 64 * weight AS turn, hash(10 * id + 9) / 2 ** 64 AS luck
    FROM demo_data('simulated_residents')
    WHERE turn < 0.1
)
SELECT row_number() OVER (ORDER BY turn) AS id, weight,
       luck < victim_risk AS victim, luck < burglary_risk AS burgled,
       age, sex, living, tenure, class, cars, work, out_at_night,
       age_sex_living, class_tenure, tenure_cars_work
FROM reached
ORDER BY turn
LIMIT 32824
