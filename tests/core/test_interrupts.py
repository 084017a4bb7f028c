"""Ctrl-C and progress, in real processes."""

import contextvars
import os
import sys
import threading
import time

import pexpect
import pytest

from crimedb import _workers
from support import run_python

ENDLESS = """
    WITH t AS (SELECT range AS id, random() AS v FROM range(200000)),
         w AS (SELECT id AS focal, (id + 1) % 200000 AS neighbor FROM t)
    FROM moran(t, id, v, w, permutations := 10000000)
"""


@pytest.mark.parametrize("threads", [1, 4])
def test_ctrl_c_stops_the_work_and_leaves_the_connection_usable(threads):
    done = run_python(f"""
        import os, signal, threading, time
        import crimedb
        from crimedb import _jobs, _workers

        def press_ctrl_c():
            while not any(job.fraction_done for job in _jobs.running.copy()):
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)

        con = crimedb.connect(config={{"threads": {threads}}})
        for _ in range(4):
            signal.signal(signal.SIGINT, signal.default_int_handler)  # as Jupyter does
            threading.Thread(target=press_ctrl_c).start()
            try:
                con.execute({ENDLESS!r})
            except BaseException as error:
                print("interrupt" in str(error).lower(), con.execute("SELECT 1").fetchall())
            while len(_workers._idle) < sum(t.name == "crimedb" for t in threading.enumerate()):
                time.sleep(0.01)
    """)
    assert (done.stdout, done.stderr) == ("True [(1,)]\n" * 4, "")


def test_ctrl_c_ends_a_query_whose_function_never_checks():
    done = run_python('''
        import os, signal, time
        import crimedb

        class Nothing(crimedb.Summary):
            n: int

        @crimedb.table_function
        def stubborn() -> Nothing:
            """Sleep.

            Example:
                FROM stubborn()
            """
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(10_000)

        con = crimedb.connect(plugins=[stubborn])
        try:
            con.execute("FROM stubborn()")
        except BaseException:
            print(con.execute("SELECT 1").fetchall())
    ''')
    assert (done.stdout, done.returncode) == ("[(1,)]\n", 0)


@pytest.mark.parametrize(
    ("sql", "progress"),
    [(ENDLESS, r"moran +\d+% \|"), ("SELECT sum(hash(range)) FROM range(1000000000000)", "query")],
)
def test_a_terminal_shows_progress_and_ctrl_c_exits_cleanly(sql, progress):
    child = pexpect.spawn(
        sys.executable, ["-m", "crimedb", "sql", sql], encoding="utf-8", timeout=60
    )
    child.expect(progress)
    child.sendintr()
    child.expect(pexpect.EOF)
    child.close()
    assert "Interrupted." in child.before
    assert "Traceback" not in child.before
    assert child.exitstatus == 130


def test_work_ends_only_after_its_thread_has_let_go_of_it():
    freed, begin = [], threading.Event()

    class SlowToFree:
        def __call__(self):
            begin.wait()

        def __del__(self):
            time.sleep(0.2)
            freed.append(True)

    ended = _workers.start(SlowToFree())
    begin.set()
    ended.wait()
    assert freed == [True]


def test_a_thread_carries_nothing_from_one_call_to_the_next():
    setting, seen = contextvars.ContextVar("setting", default="fresh"), []
    _workers.start(lambda: seen.append((threading.get_ident(), setting.set("used")))).wait()
    _workers.start(lambda: seen.append((threading.get_ident(), setting.get()))).wait()
    assert seen[1] == (seen[0][0], "fresh")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_does_not_wait_for_its_parents_threads():
    done = run_python("""
        import os, warnings
        from crimedb import _workers

        warnings.simplefilter("ignore")
        _workers.start(int).wait()
        if not os.fork():
            os._exit(0 if _workers.start(int).wait(10) else 1)
        print(os.wait()[1])
    """)
    assert done.stdout == "0\n"


def test_the_main_thread_sleeps_while_another_runs_the_function():
    done = run_python('''
        import sys, threading, time
        import crimedb

        class Seen(crimedb.Summary):
            doing: str

        @crimedb.table_function
        def watch(source: crimedb.Table) -> Seen:
            """Wait until the main thread is in Python again, and say where.

            Example:
                SELECT 1
            """
            main = threading.main_thread().ident
            while sys._current_frames()[main].f_code.co_name != "wait":
                time.sleep(0.01)
            return Seen(doing="waiting")

        con = crimedb.connect(plugins=[watch], config={"threads": 4})
        for _ in range(20):
            con.execute("WITH t AS (FROM range(300000)) FROM watch(t)")
        print(con.fetchall())
    ''')
    assert done.stdout == "[('waiting', [])]\n"
