-- Simulated crime in 94 North Carolina counties, with a known share that is reported.
WITH counties AS (FROM demo_data('nc_murders') WHERE year >= 1987),
-- Normal draws by Box and Muller from MD5 digests, which are the same everywhere.
draws AS (
    SELECT *,
        list_transform(
            ['u' || fips, 'a' || fips, 'v' || fips || year, 'b' || fips, 'h' || fips || year],
            lambda seed: sqrt(-2 * ln((md5_number_lower(seed) + 0.5) / 2 ** 64))
                * cos(2 * pi() * md5_number_upper(seed) / 2 ** 64)
        ) AS z
    FROM counties
),
truth AS (
    SELECT *,
        exp(-0.55 * abs(z[1])) AS true_reporting_rate,
        round(population * 0.03 * (density / 100) ** 0.3 * (income / 12000) ** -0.4
              * exp(0.08 * sin((year - 1987) / 2) + 0.1 * z[2] + 0.12 * z[3]))::BIGINT AS true_crimes
    FROM draws
)
SELECT fips, year, population, density, income,
    round(true_crimes * true_reporting_rate)::BIGINT AS recorded,
    round(population * 0.0002 * (density / 100) ** 0.1 * exp(0.4 * z[4] + 0.3 * z[5]))::BIGINT AS homicides,
    true_crimes, round(true_reporting_rate, 6) AS true_reporting_rate
FROM truth
ORDER BY fips, year
