"""What earlier releases stored still opens, and gives the answers that it gave then."""

from pathlib import Path

import pytest

import crimedb
from support import column


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("*.db")), ids=lambda path: path.name
)
def test_stored_models_give_the_same_answers(path):
    with crimedb.connect(path, read_only=True) as con:
        asked = con.execute(
            "SELECT question, answer FROM questions JOIN answers USING (name)"
        ).fetchall()
        assert len(asked) >= 6
        for question, answer in asked:
            assert column(con, question) == [pytest.approx(answer, rel=1e-9)]
