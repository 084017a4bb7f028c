import pytest

import crimedb


@pytest.fixture(scope="package")
def city():
    """Every 20th zone of the simulated city: `residents`, their exact `census`, the `survey`."""
    with crimedb.connect() as con:
        con.execute("""
            CREATE TABLE survey AS FROM demo_data('simulated_survey');
            CREATE TABLE residents AS FROM demo_data('simulated_residents') WHERE zone % 20 = 0;
            CREATE TABLE census AS
            SELECT zone, ward, variable, category, count(*) AS count
            FROM residents
            UNPIVOT (category FOR variable IN (age_sex_living, class_tenure, tenure_cars_work))
            GROUP BY ALL;
            CREATE TABLE few AS FROM census WHERE zone <= 100""")
        yield con


@pytest.fixture
def village(module_con):
    """Eight `people` in a survey, and `tables` for the zone 'a'."""
    module_con.execute("""
        CREATE OR REPLACE TABLE people AS FROM (VALUES
            (1, 'f', 'young', 1.0, 1), (2, 'f', 'young', 3.0, 0), (3, 'f', 'old', 1.0, 0),
            (4, 'f', 'old', 1.0, 1), (5, 'm', 'young', 2.0, 1), (6, 'm', 'young', 1.0, 1),
            (7, 'm', 'old', 1.0, 0), (8, 'm', 'old', 1.0, 0)) t(id, sex, age, w, victim);
        CREATE OR REPLACE TABLE tables AS FROM (VALUES
            ('a', 'sex', 'f', 6::DOUBLE), ('a', 'sex', 'm', 4), ('a', 'age', 'young', 7),
            ('a', 'age', 'old', 3)) t(zone, variable, category, count)""")
    return module_con
