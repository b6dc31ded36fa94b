"""Print the table of docs/performance.md."""

import argparse
import os
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import bvcm, commands, fit, formats, library, score, simulators

parser = argparse.ArgumentParser("benchmarks")
parser.add_argument("--peers", type=Path, required=True, help="the Python that has PyMC and nutpie")
parser.add_argument("jobs", nargs="*", help="names of the jobs to run; by default, all")
arguments = parser.parse_args()
peers = arguments.peers.absolute()
jobs = {
    "sampler": bvcm.sampler(peers),
    "schedule": bvcm.schedule(),
    "records": bvcm.many_records(),
    "curves": bvcm.curves(),
    "pairwise": library.pairwise(),
    "scoring": library.scoring(),
    "check": commands.check(),
    "busy": commands.busy_cores(),
    "formats": formats.formats(),
    "passband": formats.passband(),
    "score": score.score(),
    "fairness": score.fairness(),
    "labs": score.other_labs(),
    "match": simulators.match(),
    "fitting": simulators.fitting(),
    "fit": fit.fit(),
    "quality": simulators.quality(),
    "streaming": commands.streaming(),
    "paper": commands.paper(),
}
print("| Job | Input | skinsim | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|---|")
with TemporaryDirectory() as folder, chdir(folder):
    os.environ["SKINSIM_CACHE"] = folder
    for name in arguments.jobs or jobs:
        for *cells, met in jobs[name]:
            print("|", " | ".join(map(str, cells)), "|", "yes" if met else "**no**", "|", flush=True)
