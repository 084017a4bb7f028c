from crimedb.testing import check_conformance


def test_quotients(crimedb_con):
    crimedb_con.execute("CREATE TABLE t AS FROM (VALUES (1, 10), (3, 10)) v(burglaries, crimes)")
    result = crimedb_con.sql("SELECT quotient FROM location_quotient(t, burglaries, crimes)")
    assert [round(quotient, 9) for (quotient,) in result.fetchall()] == [0.5, 1.5]


def test_conventions():
    check_conformance("location_quotient")
