"""Fuzzes the parsers. Exits with 1 on a finding, or if a target did not run for its whole time."""

import argparse
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed

from fuzz import run, targets


def fuzz_all(chosen: list[targets.Target], seconds: int, jobs: int) -> int:
    """Prints each result as it comes, and returns the exit status."""
    failed = []
    with ThreadPoolExecutor(jobs) as pool:
        try:
            for future in as_completed([pool.submit(run.run, target, seconds) for target in chosen]):
                print(result := future.result(), flush=True)
                if result.failure:
                    failed.append(result.target.name)
        except BaseException:
            run.interrupted.set()
            pool.shutdown(cancel_futures=True)
            raise
    print(f"Failed: {' '.join(sorted(failed))}" if failed else "No finding.")
    return 1 if failed else 0


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def main(arguments: list[str]) -> int:
    known = targets.find()
    parser = argparse.ArgumentParser(
        "python -m fuzz", description=__doc__, epilog='Example: make fuzz FUZZ="--seconds 60 py_routes"'
    )
    parser.add_argument("names", nargs="*", metavar="TARGET", help=f"all by default: {' '.join(known)}")
    parser.add_argument("--seconds", type=_positive, default=300, help="of processor time for each (300)")
    parser.add_argument(
        "--jobs", type=_positive, default=len(os.sched_getaffinity(0)), help="targets at once (one per core)"
    )
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"{unknown[0]} is no target: choose from {' '.join(known)}")
    chosen = [known[name] for name in dict.fromkeys(options.names or known)]
    try:
        targets.build(chosen)
    except subprocess.CalledProcessError:
        print("The native targets did not build.", file=sys.stderr)
        return 1
    for target in chosen:
        targets.sow(target, targets.seeds(target))
    print(f"Fuzzing for {options.seconds} s of processor time each, {options.jobs} at once.", flush=True)
    return fuzz_all(chosen, options.seconds, options.jobs)


if __name__ == "__main__":
    sys.path.append(str(targets.ROOT / "tests"))  # seeds come from the tests' vectors
    for number in (signal.SIGTERM, signal.SIGHUP):  # left alone, a target would run for ever
        signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
