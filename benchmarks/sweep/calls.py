"""The sweep's calls. Their arguments are bare names and literals, which Ibis can take too."""

import ast
from typing import Any

CALLS = """
aoristic(incidents, occurred_at, occurred_until, weight := harm)
aoristic(incidents, occurred_at, occurred_until, by := district)
areal_interpolate(areas, geom, crimes, cells, geom)
audit_incidents(incidents)
audit_incidents(incidents, by := district)
audit_join(names, code, areas, code, events := crimes)
bbn_bootstrap(answers, weight := weight, replicates := 20)
bbn_check(net, answers, 'reported_police', evidence := {'sex': 'Female'}, weight := weight)
bbn_edges(net)
bbn_explain(net, 'reported_police', {'sex': 'Male', 'area': 'City', 'injury': 'Yes'})
bbn_fit(answers, edges, weight := weight)
bbn_learn(answers, weight := weight)
bbn_learn(answers, weight := weight, method := 'pc')
bbn_learn(victims, weight := weight, by := force)
bbn_markov_blanket(net, 'reported_police')
bbn_predict(net, answers, 'reported_police')
bbn_query(net, 'reported_police', evidence := {'sex': 'Female'})
bbn_sample(net, {scale}0000)
bbn_tables(net)
bbn_update(net, answers, weight := weight)
bbn_validate(net, answers, weight := weight)
calendar_features(occurred_at, 'GB')
chart_kinds()
classify_cv(events, 'is_late ~ victim_age + offence + hour', geom := geom)
coefficients(local_counts)
concentration(areas, code, crimes)
concentration(areas, code, crimes, by := district)
contiguity_weights(areas, code, geom)
contiguity_weights(areas, code, geom, tolerance := 5)
control_bands(months, month, crimes, by := district)
count_fit(panel, 'crimes ~ log(income) + kind', family := 'nb1', exposure := population)
count_in_areas(areas, geom, incidents, geom)
count_in_areas(areas, geom, incidents, geom, by := offence)
count_predict(counts, panel, exposure := population)
count_predict(local_counts, panel, exposure := population, by := district)
crimedb_functions()
delay_nowcast(incidents, occurred_at, reported_at)
delay_nowcast(incidents, occurred_at, reported_at, by := district)
delay_quantiles(incidents, occurred_at, reported_at)
delay_shares(incidents, occurred_at, reported_at)
delay_shares(incidents, occurred_at, reported_at, by := district)
demo_data('simulated_city')
displacement_test(operations, zone, after, crimes, period := year, by := district)
distance_weights(areas, code, geom, max_distance := {reach})
emerging_hotspots(panel, code, year, rate, w)
feature_importance(events, 'is_late ~ victim_age + offence + hour')
geary(areas, code, rate, unequal)
getis_ord(areas, code, rate, w)
getis_ord(areas, code, rate, unequal)
harmonize_constraints(census)
hausman(panel, 'log(recorded) ~ log(income)', code, period := year)
hotspot_accuracy(scored, score, incidents, geom)
idw(areas, geom, rate, cells, geom, neighbors := 12)
idw_cv(areas, geom, rate, neighbors := 12)
join_counts(areas, code, is_safe, w)
kde(incidents, geom, weight := harm)
kde(incidents, geom, bandwidth := 1000, boundary := areas)
knn_weights(areas, code, geom)
local_moran(areas, code, rate, w)
local_moran(areas, code, rate, unequal)
local_moran(panel, code, rate, w, by := year)
make_grid(areas, geom, {reach})
microsim(survey, id, census, weight := weight)
microsim(survey, id, census, weight := weight, method := 'trs')
microsim_errors(people, survey, id, census)
moran(areas, code, rate, unequal)
moran(panel, code, rate, w, by := year)
moran_bivariate(areas, code, rate, income, unequal)
moran_rate(areas, code, crimes, population, unequal)
nb_fit(panel, 'crimes ~ log(income) + kind', exposure := population, cluster := code)
nb_fit(panel, 'crimes ~ log(income)', exposure := population, by := code)
near_repeat(burglaries, geom, occurred_at)
ols_fit(panel, 'rate ~ log(income) + kind + C(year)', cluster := code)
ols_fit(panel, 'rate ~ log(income)', by := code)
period_change(incidents, occurred_at, area := district, offence := offence, reported := reported_at)
poisson_fit(panel, 'crimes ~ log(income) + kind', exposure := population, by := district)
rank_survey_variables(survey, census, victim, weight := weight)
rate_ratios(local_counts)
read_areas('areas.gpkg')
read_bif('net.xml')
read_gal('w.gal')
read_incidents('incidents.csv', mapping := {'occurred_at': 'occurred_at', 'x': 'lon', 'y': 'lat'})
read_table('incidents.csv')
reporting_delay(occurred_at, reported_at)
save_chart(panel, 'scatter', 'chart.png', x := income, y := rate)
save_map(areas, geom, rate, 'map.html')
save_map(incidents, geom, harm, 'points.png')
sfa_fit(panel, 'log(recorded) ~ log(income)', id := code, period := year)
sfa_fit(panel, 'log(recorded) ~ log(income)')
sfa_profile(panel, 'log(recorded) ~ log(income)', id := code, period := year)
sfa_within_fit(panel, 'log(recorded) ~ log(income)', code, period := year)
small_area_estimates(survey, census, victim, weight := weight)
smooth_rates(panel, crimes, population)
smooth_rates(panel, crimes, population, by := code)
spatial_diagnostics(areas, code, 'rate ~ log(income)', unequal)
spatial_fit(areas, code, 'rate ~ log(income)', unequal)
spatial_fit(areas, code, 'rate ~ log(income)', w, kind := 'error')
spatial_lag(panel, code, rate, unequal, by := year)
suppress_small(victim_age)
two_step_cv(precincts, 'rate ~ income + population + kind', geom, trials := population, folds := 10)
two_step_predictions(precincts, 'rate ~ income + population + kind', geom, folds := 10)
underreporting(frontier, panel, id := code, period := year)
weights_summary(unequal)
write_bif(net, 'out.xml')
write_gal(w, 'out.gal')
""".strip().splitlines()

# Scalar functions run over this table.
SCALARS = {"calendar_features", "reporting_delay", "suppress_small"}
ROWS = "incidents"


def name_of(call: str) -> str:
    return call.partition("(")[0]


def at_scale(call: str, scale: int) -> str:
    return call.replace("{scale}", str(scale)).replace("{reach}", f"{2000 / scale**0.5:.0f}")


def as_sql(call: str) -> str:
    return f"SELECT {call} FROM {ROWS}" if name_of(call) in SCALARS else f"FROM {call}"


def as_ibis(call: str, backend: Any, tables: set[str]) -> Any:
    import crimedb.ibis

    name = name_of(call)

    def value(node: ast.expr) -> Any:
        if not isinstance(node, ast.Name):
            return ast.literal_eval(node)
        if name in SCALARS:
            return backend.table(ROWS)[node.id]
        return backend.table(node.id) if node.id in tables else node.id

    parsed = ast.parse(call.replace(":=", "="), mode="eval").body
    assert isinstance(parsed, ast.Call)
    named = {str(each.arg): value(each.value) for each in parsed.keywords}
    return getattr(crimedb.ibis, name)(*map(value, parsed.args), **named)
