import os
import re
import subprocess
import sys

from tests.support.examples import EXAMPLES
from tests.support.processes import COMMAND


def test_demo_shows_the_failure_and_the_recovery_and_leaves_only_its_report(tmp_path):
    report = tmp_path / "demo-report.html"
    env = os.environ | {"TMPDIR": str(tmp_path), "KUBECONFIG": str(tmp_path / "not-to-be-used")}

    done = subprocess.run([*COMMAND, "demo"], cwd=tmp_path, env=env, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    story = (
        r"tenant-baseline +low",
        r"stops answering",
        r"traffic +critical +cluster",
        r"shop/checkout +critical +workspace",
        r"shop/recommendations +critical +workspace",
        r"tenant-baseline +low",
        r"Task shop/notify +Completed",
        r"unschedulable unset -> true",
        r"replicas 7 -> 0",
        r"Overruled: ClusterGoal change-freeze",
        r"replicas 0 -> 7",
        r"pods 500 -> 100",
        r"traffic +Closed .* Recovered",
    )
    assert re.search(".*".join(story), done.stdout, re.DOTALL), done.stdout
    assert list(tmp_path.iterdir()) == [report]
    assert "spec.unschedulable" in report.read_text()


def test_the_demo_of_regions_fails_over_fences_and_fails_back():
    done = subprocess.run([sys.executable, EXAMPLES / "demo_regions.py"], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    story = (
        "east is Unreachable",
        "goalkeeper approve",
        "web-west 100",
        "in east: statefulset db: replicas 0",
        "web-west 0",
    )
    assert re.search(".*".join(story), done.stdout, re.DOTALL), done.stdout
