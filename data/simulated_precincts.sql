-- Sixty simulated square precincts of 2 km, in open sea off the Gulf of Guinea.
SELECT 1 + east + 10 * north AS precinct,
       ST_SetCRS(ST_MakeEnvelope(4e5 + 2000 * east, 1e5 + 2000 * north,
                                 4e5 + 2000 * (east + 1), 1e5 + 2000 * (north + 1)),
                 'EPSG:32631') AS geom
FROM range(10) columns(east), range(6) rows(north)
ORDER BY precinct
