"""Times Troupe and its peers in turns, and prints medians and ratios as Markdown.

Exits with 1 if any set-up failed.
"""

import argparse
import struct
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import idx
import report
from example import DATA, TROUPE
from peer_runner import PEERS, PeerRunner
from series import Series
from troupe_runner import MODES, TroupeRunner
from workloads import CPU_PRECISIONS, PRECISIONS, WORKLOADS, Trial

SETUPS = {"cpu": [*MODES, *PEERS["cpu"]], "cuda": ["troupe-threads", *PEERS["cuda"]]}
DEFAULT_PRECISIONS = {"cpu": CPU_PRECISIONS, "cuda": PRECISIONS}
DEFAULT_SECONDS = {"cpu": 3.0, "cuda": 1.0}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    known_setups = "; ".join(f"{device}: {', '.join(names)}" for device, names in SETUPS.items())
    add("--device", choices=SETUPS, default="cpu")
    add("--nets", nargs="+", choices=WORKLOADS, default=["small", "large"])
    add("--precisions", nargs="+", choices=PRECISIONS, help="default: all of the device's")
    add("--setups", nargs="+", metavar="NAME", help=f"default: all ({known_setups})")
    add("--workers", nargs="+", type=int, default=[2], metavar="N", help="Troupe's (default: 2)")
    add("--rounds", type=int, default=3, help="timings of each set-up (default: 3)")
    add("--seconds", type=float, help="of one timing (default: 3 on cpu, 1 on cuda)")
    add("--data", type=Path, default=DATA, help="IDX folder (default: %(default)s)")
    add("--troupe", type=Path, default=TROUPE, help="default: build/bin/troupe")
    add("--json", type=Path, metavar="FILE", help="raw figures, rewritten after every timing")
    return parser


def parse_options() -> argparse.Namespace:
    parser = make_parser()
    options = parser.parse_args()
    options.setups = options.setups or SETUPS[options.device]
    options.precisions = options.precisions or DEFAULT_PRECISIONS[options.device]
    if options.seconds is None:
        options.seconds = DEFAULT_SECONDS[options.device]
    if unknown := set(options.setups) - set(SETUPS[options.device]):
        parser.error(f"no set-up named {', '.join(sorted(unknown))} on {options.device}")
    if min(options.rounds, options.seconds, *options.workers) <= 0:
        parser.error("--rounds, --seconds and --workers must be positive")
    if MODES.keys() & options.setups and not options.troupe.is_file():
        parser.error(f"{options.troupe} is missing: run ./dev build, or pass --troupe")
    try:
        idx.image_count(options.data)
    except (OSError, EOFError, struct.error) as error:
        parser.error(f"cannot read IDX images in {options.data}: {error}")
    return options


def plan(options: argparse.Namespace, cleanup: ExitStack) -> list[Series]:
    """Every series, those of one trial together so that they meet the same load."""
    data, device = options.data, options.device
    troupes = [
        TroupeRunner(setup, options.troupe.resolve(), data, device, workers)
        for setup in options.setups
        if setup in MODES
        for workers in options.workers
    ]
    peers = [
        cleanup.enter_context(closing(PeerRunner(setup, data, device)))
        for setup in options.setups
        if setup not in MODES
    ]
    everything = []
    for trial in (
        Trial(net, precision) for net in options.nets for precision in options.precisions
    ):
        everything += [Series(troupe, trial) for troupe in troupes]
        everything += [Series(peer, trial) for peer in peers if peer.supports(trial)]
    return everything


def main() -> int:
    options = parse_options()
    facts = report.describe_machine(options.device)
    facts["Data"] = options.data.resolve().name
    facts["Timings"] = f"{options.rounds} of about {options.seconds:g} s each, in turns"
    with ExitStack() as cleanup:
        everything = plan(options, cleanup)
        for series in everything:
            series.prepare()
        for series in everything * options.rounds:
            series.take_turn(options.seconds)
            if options.json:
                options.json.write_text(report.raw_json(everything, facts))
    print(report.markdown(everything, options.device, facts))
    return int(any(series.error for series in everything))


if __name__ == "__main__":
    sys.exit(main())
