import pytest

import crimedb


@pytest.fixture(scope="module")
def survey():
    """The simulated survey `s`, and the network `net` learned from it."""
    with crimedb.connect() as con:
        con.execute("CREATE TABLE s AS FROM demo_data('simulated_victims')")
        con.execute("CREATE TABLE net AS FROM bbn_learn(s, weight := weight)")
        yield con
