-- The simulated city's zones, as squares of 250 m, with the true rates of their residents.
SELECT zone, ward, count(*) AS population,
       round(avg(victim_risk), 9) AS victim_rate, round(avg(burglary_risk), 9) AS burglary_rate,
       ST_SetCRS(ST_MakeEnvelope(500000 + 250 * x, 300000 + 250 * y,
                                 500250 + 250 * x, 300250 + 250 * y), 'EPSG:27700') AS geom
FROM demo_data('simulated_residents')
GROUP BY zone, ward, x, y
ORDER BY zone
