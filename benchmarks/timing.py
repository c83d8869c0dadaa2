"""What the workloads share. Each yields lines of (what was measured, whether its target is met)."""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent


class Unavailable(Exception):
    pass


def median_time(work, repeats):
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def gigabytes(usage=None):
    """The peak memory of a process, by default this one."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def collected(name):
    path = HERE.parent.parent / f"shared/data/{name}.csv"
    if not path.exists():
        raise Unavailable(f"needs {path.name} in ../shared/data")
    return path


def rscript():
    if found := shutil.which(os.environ.get("RSCRIPT", "Rscript")):
        return found
    raise Unavailable("needs Rscript")


def in_r(script, tables, *arguments):
    """The script gets a folder with the tables, and prints JSON."""
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_csv(f"{folder}/{name}.csv", index=False)
        try:
            return json.loads(output(rscript(), HERE / script, folder, *arguments))
        except subprocess.CalledProcessError as error:
            raise Unavailable(f"R did not run: {error.stderr.strip()[-200:]}") from None


def verdict(seconds, peer, target):
    ratio = peer["seconds"] / seconds
    return (
        f"{seconds * 1000:.1f} ms against {peer['seconds'] * 1000:.1f} ms ({peer['peer']}), same "
        f"answer: {ratio:.1f} times as fast; target {target}",
        ratio >= target,
    )
