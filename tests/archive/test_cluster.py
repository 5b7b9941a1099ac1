"""Real schedulers and workers, on loopback."""

import socket
import subprocess
import sys
from concurrent.futures import Future

import pytest

from napari_splice import cluster
from napari_splice.cluster import Workers
from napari_splice.errors import ClusterError, SettingError
from napari_splice.patching import clear_corrections, save_region
from napari_splice.slide import open_slide
from tests.archive.slides import assert_sound, sql, write_two_stains

LocalCluster = pytest.importorskip("distributed").LocalCluster

BARCODES = "SELECT name, barcodes FROM cases JOIN collages ON case_id = cases.id ORDER BY name"


@pytest.fixture
def scheduler():
    with LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50
    ) as running:
        yield running


def test_a_worker_killed_midway_costs_no_slide(scheduler, empty, collection):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
    command += ["--no-nanny", "--nthreads=1", "--host=127.0.0.1", "--no-dashboard"]
    workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
    killed_at = []

    def kill_one(stage, done, total):
        if stage.startswith("Indexing") and done >= 4 and not killed_at:
            killed_at.append(done)
            workers[0].kill()

    try:
        scheduler.wait_for_workers(2, timeout=120)
        report = empty.add(
            collection,
            labels=collection / "cases.csv",
            mpp=0.5,
            scheduler=scheduler.scheduler_address,
            progress=kill_one,
        )
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
    assert killed_at == [4]
    assert (len(report.added), report.failed) == (24, [])
    assert sql(empty.path, BARCODES) == sql(collection / "lab.splice", BARCODES)
    assert len(empty.cases({"diagnosis": "pink tumour"})) == 12
    assert_sound(empty.path)


def test_local_workers_report_bad_slides_and_honour_a_corrected_mask(empty, collection, tmp_path):
    two = write_two_stains(tmp_path / "two.png", seed=40)
    (tmp_path / "cut.png").write_bytes((collection / "pink0.png").read_bytes()[:5000])
    with open_slide(two) as slide:
        save_region(slide, [[(0, 0), (1000, 0), (1000, 256), (0, 256)]])
        report = empty.add([tmp_path, collection / "pink1.png"], mpp=0.5, workers=2)
        clear_corrections(slide)
    assert [failure.path.name for failure in report.failed] == ["cut.png"]
    assert sql(empty.path, "SELECT patches FROM collages") == [(1,), (1,)]


def test_a_scheduler_without_workers_or_gone_gets_a_message(
    scheduler, empty, collection, monkeypatch
):
    def index(progress=lambda *_: None):
        empty.add(collection / "pink0.png", mpp=0.5, scheduler=address, progress=progress)

    address = scheduler.scheduler_address
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "NO_WORKER_SECONDS", 0)
        with pytest.raises(ClusterError, match="no workers"):
            index()
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    with pytest.raises(ClusterError, match="connection to the scheduler was lost"):
        index(lambda stage, *_: "Waiting" in stage and scheduler.close())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ClusterError, match="Cannot reach a dask scheduler"):
            index()
    assert len(empty) == 0


def test_a_cluster_without_the_package_gets_a_message():
    (future := Future()).set_exception(ModuleNotFoundError("No module named 'napari_splice'"))
    with pytest.raises(ClusterError, match="Install the same napari-splice"):
        cluster._outcome(None, future)


def test_impossible_workforces_are_refused():
    for workers, scheduler in ((0, None), (10_000, None), (2, "tcp://127.0.0.1:1")):
        with pytest.raises(SettingError):
            Workers(workers, scheduler)
