import threading

import pytest
from qtpy.QtCore import QObject
from qtpy.QtWidgets import QWidget

from napari_splice.errors import SlideError
from napari_splice.gui.models.task import Task
from napari_splice.gui.widgets.floating import Notice
from napari_splice.gui.widgets.task_bar import Forecast


@pytest.fixture
def task(qapp):
    owner = QObject()
    yield Task(owner)


def test_a_late_result_is_dropped(task, qtbot):
    release, finished, results = threading.Event(), threading.Event(), []
    task.start("slow", lambda _: (release.wait(), finished.set()), results.append)
    task.start("quick", lambda _: "second", results.append)
    release.set()
    qtbot.waitUntil(lambda: finished.is_set() and not task.running)
    qtbot.wait(50)
    assert results == ["second"]


def test_cancelling_stops_the_work_at_its_next_report(task, qtbot):
    stopped = threading.Event()

    def work(progress):
        try:
            while not stopped.wait(0.001):
                progress("counting", 1, 2)
        finally:
            stopped.set()

    task.start("starting", work, pytest.fail)
    qtbot.waitUntil(lambda: task.steps == (1, 2))
    task.cancel()
    assert stopped.wait(10)
    assert not task.running and not task.error


def test_an_expected_failure_becomes_its_sentence(task, qtbot):
    def work(_):
        raise SlideError("a.svs is damaged.")

    task.start("reading", work, pytest.fail)
    qtbot.waitUntil(lambda: not task.running)
    assert task.error == "a.svs is damaged."


def test_only_the_last_waiting_request_runs(task, qtbot):
    results = []
    for number in range(5):
        task.when_free(lambda n=number: task.start("work", lambda _: n, results.append))
    qtbot.waitUntil(lambda: not task.running)
    assert results == [0, 4]


def test_a_waiting_request_runs_after_a_failure(task, qtbot):
    def work(_):
        raise SlideError("a.svs has moved.")

    results = []
    task.start("reading", work)
    task.when_free(lambda: task.start("reading", lambda _: "b.svs", results.append))
    qtbot.waitUntil(lambda: not task.running)
    assert results == ["b.svs"] and not task.error


def test_a_save_does_not_hide_the_failure_of_another(qapp):
    canvas = QWidget()
    notice = Notice(canvas)
    notice.say("Cannot write a.csv.")
    notice.saved("b.csv")
    assert notice.text.text() == "Cannot write a.csv.\nSaved b.csv"


def test_the_time_left_follows_the_pace_of_the_present_steps():
    after = Forecast().after
    assert after(0, 1000, now=100) == after(5, 1000, now=105) == ""
    assert after(100, 1000, now=160) == "about 9 min left"
    assert after(0, 1000, now=700) == ""
    assert after(10, 1000, now=820) == "about 3 h left"
