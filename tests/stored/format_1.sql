-- How format_1.db was made, with `crimedb run`. That file stands for what users have stored: never
-- make it again. For a new format, add a new file beside it.
ATTACH 'format_1.db' AS stored (BLOCK_SIZE 16384);
USE stored;

CREATE TABLE counties AS
SELECT fips, ST_Centroid(geom) AS geom, murders, population, density, income
FROM demo_data('nc_counties') JOIN demo_data('nc_murders') USING (fips) WHERE year = 1996;
CREATE TABLE w AS FROM knn_weights(counties, fips, geom, k := 4);
CREATE TABLE panel AS
SELECT fips, year, recorded, population, density, income FROM demo_data('simulated_underreporting');
CREATE TABLE survey AS
SELECT sex, age, weapon, injury, reported_police FROM demo_data('simulated_victims') WHERE id <= 1000;

SET VARIABLE counts = 'murders ~ tertile(income) * scale(density) + poly(log(income), 2)';
SET VARIABLE rates = 'log(recorded / population) ~ log(density) + log(income)';
CREATE TABLE count_models AS
FROM nb_fit(counties, getvariable('counts'), exposure := population)
UNION ALL FROM poisson_fit(counties, getvariable('counts'), exposure := population)
UNION ALL FROM count_fit(counties, getvariable('counts'), exposure := population, family := 'quasi_poisson')
UNION ALL FROM count_fit(counties, getvariable('counts'), exposure := population, family := 'nb1')
UNION ALL FROM count_fit(counties, getvariable('counts'), exposure := population, family := 'generalized_poisson')
UNION ALL FROM count_fit(counties, getvariable('counts'), exposure := population, family := 'zero_inflated_poisson')
UNION ALL FROM count_fit(counties, getvariable('counts'), exposure := population, family := 'zero_inflated_nb');
CREATE TABLE linear_models AS
FROM ols_fit(counties, 'log(income) ~ log(density)')
UNION ALL FROM spatial_fit(counties, fips, 'log(income) ~ log(density)', w)
UNION ALL FROM spatial_fit(counties, fips, 'log(income) ~ log(density)', w, kind := 'error');
CREATE TABLE frontier AS FROM sfa_fit(panel, getvariable('rates'), id := fips, period := year);
CREATE TABLE within_model AS FROM sfa_within_fit(panel, getvariable('rates'), fips, period := year);
CREATE TABLE network AS FROM bbn_learn(survey);

CREATE TABLE questions (name VARCHAR, question VARCHAR);
INSERT INTO questions VALUES
    ('counts', $$WITH m AS (SELECT kind AS grp, * FROM count_models), s AS (FROM counties, (SELECT kind FROM m))
                 SELECT sum(expected * fips) + sum(prediction_high)
                 FROM count_predict(m, s, exposure := population, by := kind)$$),
    ('linear', $$SELECT sum(estimate * std_error) FROM coefficients(linear_models)$$),
    ('frontier', $$SELECT sum(reporting_rate) FROM underreporting(frontier, panel, id := fips, period := year, assume_identified := true)$$),
    ('within', $$SELECT sum(reporting_rate) FROM underreporting(within_model, panel, id := fips, period := year, assume_identified := true)$$),
    ('network', $$WITH updated AS (FROM bbn_update(network, survey))
                  SELECT max(probability) FROM bbn_query(updated, 'injury', evidence := {weapon: 'Yes'})$$),
    ('geometry', $$SELECT sum(weight) FROM distance_weights(counties, fips, geom, power := 1)$$);

SET VARIABLE asking = (
    SELECT string_agg(format('SELECT {} AS name, ({}) AS answer', $$'$$ || name || $$'$$, question), ' UNION ALL ')
    FROM questions
);
CREATE TABLE answers AS FROM query(getvariable('asking'));
FROM answers;
