-- Weekly crime briefing: what changed, where, and what may come next
CREATE TABLE export AS
-- With no variable set, this runs on simulated incidents in an invented city. To use your own, save
-- it with `crimedb demo weekly_briefing --sql > briefing.sql`, then run
-- `crimedb report briefing.sql --set file=export.csv -o briefing.html`.
--
-- | Variable | Meaning |
-- |---|---|
-- | `file` | An export that `read_incidents` recognises. For another layout, add a `mapping` below. |
-- | `as_of` | The last whole day to report on; by default that of the last incident, but for strays and an unfinished day |
-- | `boundary` | A map of the city or its districts; by default the convex hull of the incidents |
-- | `rates` | A table file with `offence` and `reporting_rate`, the share that victims report |
-- | `repeats` | Text in the names of the offences to test for near repeats; by default `burglary`, except from vehicles |
FROM query(if(getvariable('file') IS NULL,
    $$FROM demo_data('simulated_city')$$, $$FROM read_incidents(getvariable('file'))$$));

CREATE TABLE reporting_rates AS
SELECT upper(trim(offence)) AS rated_offence,
       CASE WHEN count(*) = 1 AND min(reporting_rate::DOUBLE) > 0 AND min(reporting_rate::DOUBLE) <= 1
            THEN min(reporting_rate::DOUBLE)
            ELSE error('rates needs one reporting_rate above 0 and at most 1 for ' || rated_offence)
       END AS reporting_rate
FROM query(if(getvariable('rates') IS NULL,
    $$SELECT '' AS offence, 1 AS reporting_rate LIMIT 0$$, $$FROM read_table(getvariable('rates'))$$))
WHERE offence IS NOT NULL GROUP BY rated_offence;

CREATE TABLE data_end AS
-- Here and below, a constant `by` turns a part that the data can't support into a note.
WITH possible AS (FROM export WHERE NOT list_contains(flags, 'reported_before_occurred'))
SELECT coalesce(getvariable('as_of')::DATE, period_end, (SELECT max(occurred_at)::DATE FROM possible))
           AS last_day,
       [note FOR note IN notes IF contains(note, 'as_of') AND getvariable('as_of') IS NULL] AS notes
FROM period_change(possible, occurred_at, reported := coalesce(reported_at, occurred_at),
                   days := [1], year_to_date := false, by := true);

SET VARIABLE last_day = (SELECT last_day FROM data_end);
SET VARIABLE has_reports = (SELECT count(reported_at) > count(*) / 2 FROM export);

CREATE TABLE incidents AS
WITH located AS (SELECT * REPLACE (ST_Transform(geom, 'EPSG:4326') AS geom) FROM export),
     middle AS (SELECT ST_Point(median(ST_X(geom)), median(ST_Y(geom))) AS centre FROM located),
     -- Some forces put every offence of a kind at its area's station house. This is the audit's rule.
     spots AS (SELECT offence, area, count(*) AS n FROM export WHERE geom IS NOT NULL
               GROUP BY offence, area, ST_X(geom), ST_Y(geom)),
     moved AS (
         SELECT offence AS moved_offence, true AS is_moved
         FROM (SELECT offence, max(n) - 1 AS same, sum(n) - 1 AS chances FROM spots GROUP BY offence, area)
         GROUP BY offence HAVING sum(same) >= greatest(10, 0.9 * sum(chances)))
SELECT coalesce(offence, 'unknown') AS offence, coalesce(area, 'unknown') AS area,
       occurred_at, occurred_until, if(getvariable('has_reports'), reported_at, NULL) AS reported_at,
       coalesce(located.reported_at, occurred_at)::DATE AS known_on,
       getvariable('last_day') - occurred_at::DATE AS days_ago,
       ST_Distance_Sphere(located.geom::GEOMETRY, centre) AS metres_out,
       -- A point hundreds of kilometres from the rest is a placeholder or a typing error.
       if(metres_out < 300_000 AND is_moved IS NULL, geom, NULL) AS geom,
       reporting_rate, 1 / coalesce(reporting_rate, 1) AS weight
FROM located CROSS JOIN middle
LEFT JOIN moved ON moved_offence IS NOT DISTINCT FROM offence
LEFT JOIN reporting_rates ON rated_offence = upper(trim(offence))
WHERE known_on <= getvariable('last_day') AND days_ago >= 0
QUALIFY incident_id IS NULL
     OR row_number() OVER (PARTITION BY incident_id ORDER BY located.reported_at, occurred_at, offence) = 1;

-- ## Can the data be trusted?
-- The briefing uses each incident once, and only what had been reported by its last day. Offences
-- with `placeholder_points` are counted, but have no location. No part below reaches back further
-- than the data does.
SELECT coalesce(parse_filename(getvariable('file')), 'simulated') AS data,
       min(known_on) AS first_day, getvariable('last_day') AS last_day,
       (SELECT count(*) FROM export) AS rows_read, count(*) AS incidents_used,
       count(geom) AS with_location, count(reported_at) AS with_report_date,
       (SELECT notes FROM data_end) AS notes
FROM incidents;

-- What the audit of the whole export found:
SELECT finding, count, round(100 * share, 1) AS percent, detail FROM audit_incidents(export);

-- ## Is crime really up?
-- Recent crimes are still being reported, so a plain comparison always shows a fall. Where the
-- export has report dates, `previous` counts only what was known at the same stage. `direction`
-- allows for testing three periods at once, so it is stricter than each one's 95% range.
CREATE TABLE changes AS
WITH overall AS (SELECT * REPLACE ('all' AS area, 'all' AS offence) FROM incidents),
     parts AS (SELECT * REPLACE ('all' AS area) FROM incidents
               UNION ALL SELECT * REPLACE ('all' AS offence) FROM incidents UNION ALL FROM incidents)
FROM period_change(overall, occurred_at, area := area, offence := offence, reported := known_on,
                   as_of := getvariable('last_day'), by := 1)
UNION ALL
FROM period_change(parts, occurred_at, area := area, offence := offence, reported := known_on,
                   as_of := getvariable('last_day'), by := 2);

SELECT period, period_start, current, previous, round(100 * (ratio - 1)) AS percent_change,
       round(100 * (ci_low - 1)) AS at_least, round(100 * (ci_high - 1)) AS at_most, direction,
       notes || if(getvariable('has_reports'), [],
           ['The export has no report dates, so a fall may only be reports still to come.']) AS notes
FROM changes WHERE grp = 1 ORDER BY period_start DESC;

-- Every area and offence is tested. These changes are more than the usual swings, at a false
-- discovery rate of 5%:
SELECT area, offence, period, current, previous, direction, round(p_adjusted, 4) AS p_adjusted
FROM changes WHERE direction IN ('up', 'down') AND grp = 2
ORDER BY period_start DESC, changes.p_adjusted, area, offence;

-- ### Reports still to come
-- The latest weeks will still grow. Where the export has report dates, its delays say how much.
CREATE TABLE weeks AS
FROM delay_nowcast(incidents, occurred_at, reported_at, as_of := getvariable('last_day'),
                   by := true);

-- @chart('time_series', x := period_start, y := incidents, series := series, x_label := 'Week',
--        y_label := 'Incidents', title := 'Incidents a week, with the reports still to come')
WITH recent AS (FROM weeks WHERE is_whole AND period_start > getvariable('last_day') - 26 * 7)
SELECT period_start, 'Expected in the end' AS series, expected_total AS incidents, ci_low, ci_high
FROM recent
UNION ALL SELECT period_start, 'Reported so far', reported_so_far, NULL, NULL FROM recent;

SELECT period_start AS week, days_covered, reported_so_far, round(expected_total) AS expected_total,
       ci_low, ci_high, notes
FROM weeks ORDER BY week DESC LIMIT 4;

-- ### Crimes never reported
-- The commonest offences of the last 28 days. With a survey's reporting rates, `estimated` adds the
-- crimes that victims don't report, and the map below weighs each incident in the same way. An
-- offence with no rate counts as recorded.
SELECT offence, count(*) AS recorded, reporting_rate,
       round(count(*) / reporting_rate) AS estimated,
       (SELECT coalesce(list('No incident has the offence ' || rated_offence || ' of rates.'
                             ORDER BY rated_offence), [])
        FROM reporting_rates
        WHERE rated_offence NOT IN (SELECT upper(trim(offence)) FROM incidents)) AS notes
FROM incidents WHERE days_ago < 28 GROUP BY offence, reporting_rate
ORDER BY sum(weight) DESC, offence LIMIT 15;

-- ## Where is it concentrated?
CREATE TABLE city AS FROM query(if(getvariable('boundary') IS NULL,
    -- One misplaced point would add empty land to the hull, and so flatter the map's record.
    $$SELECT ST_SetCRS(ST_Buffer(ST_ConvexHull(ST_Collect(list(geom))), 0.001), 'EPSG:4326') AS geom
      FROM incidents
      WHERE metres_out <= (SELECT 2 * quantile_disc(metres_out, 0.99) FROM incidents
                           WHERE geom IS NOT NULL)$$,
    $$SELECT geom FROM read_areas(getvariable('boundary'))$$));

CREATE TABLE surface AS
FROM kde(incidents, if(days_ago < 84, geom, NULL), weight := weight, boundary := city, by := true);

-- @map(geom, density, title := 'Hot spots of the last 12 weeks', legend := 'Incidents per km²',
--      outlines := city)
SELECT geom, if(density < max(density) OVER () / 1000, 0, density) AS density
FROM surface WHERE density IS NOT NULL;

SELECT DISTINCT n AS incidents, bandwidth AS bandwidth_m, cell_size AS cell_m, notes FROM surface;

-- Would such a map have worked? This one is drawn without the last 7 days, then scored on them.
-- A `pai` of 5 means that the hottest cells caught five times their share by area.
WITH earlier AS (
    FROM kde(incidents, if(days_ago BETWEEN 7 AND 90, geom, NULL), weight := weight,
             boundary := city, by := true))
SELECT round(100 * coverage) AS percent_of_area, round(area_km2, 1) AS km2,
       round(100 * hit_rate) AS percent_caught, round(pai, 1) AS pai, round(pei, 2) AS pei,
       n AS incidents, notes
FROM hotspot_accuracy(earlier, density, incidents, if(days_ago < 7, geom, NULL),
                      coverage := [0.01, 0.05, 0.1], by := true);

-- ## Does one bring another nearby?
-- Pairs of burglaries, or of the offences chosen with `repeats`, in the last year. A ratio of 2 means
-- twice as many pairs as if place and time were unrelated. Where the risk is raised in the closest
-- bands, warn the neighbours within that distance for that long. If it is raised in most bands, a
-- hot spot came or went. The chart leaves out bands with too few pairs to judge.
CREATE TABLE repeat_offences AS
SELECT offence, count(geom) AS with_location FROM incidents
WHERE days_ago < 365 AND coalesce(contains(lower(offence), lower(getvariable('repeats'))),
                                  offence ILIKE '%burglary%' AND offence NOT ILIKE '%vehicle%')
GROUP BY offence;

FROM repeat_offences ORDER BY with_location DESC, offence;

CREATE TABLE repeats AS
-- Rows of one minute and place are one incident with several victims, and no repeat.
WITH chosen AS (
    SELECT DISTINCT occurred_at,
           if(days_ago < 365 AND offence IN (SELECT offence FROM repeat_offences), geom, NULL) AS geom
    FROM incidents)
FROM near_repeat(chosen, geom, occurred_at, by := true);

-- @chart('heat_grid', x := time_band, y := distance_band, value := knox_ratio,
--        options := {center: 1}, title := 'Pairs of incidents, over those expected by chance',
--        x_label := 'Time apart', y_label := 'Distance apart')
SELECT time_band, distance_band, knox_ratio FROM repeats WHERE expected >= 3 OR risk = 'raised';

-- The closest band of distance, and any other where the risk is raised:
SELECT distance_band, time_band, observed, round(expected, 1) AS expected,
       round(knox_ratio, 2) AS knox_ratio, risk, n AS incidents, notes
FROM repeats
WHERE risk = 'raised' OR risk IS NULL OR (max_distance = 100 AND max_days = 7);

-- ## When does it happen?
-- The last 12 whole weeks, or as many as there are. A window of time is spread over its hours.
SET VARIABLE days = (
    SELECT least(greatest((quantile_disc(getvariable('last_day') - known_on, 0.99) + 1) // 7, 1), 12) * 7
    FROM incidents);
CREATE TABLE hours AS
FROM aoristic(incidents, if(days_ago < getvariable('days'), occurred_at, NULL), occurred_until,
              weight := weight, max_hours := 168, by := true);

-- @chart('heat_grid', x := hour, y := weekday, value := incidents, title := 'Hours of the week')
SELECT hour, weekday, incidents FROM hours WHERE expected > 0;

-- The busiest hours:
SELECT weekday, hour, round(incidents, 1) AS incidents, level, notes
FROM hours ORDER BY hours.incidents DESC, weekday_number, hour LIMIT 3;
