"""The suite `timelock`: the solver against one call of GMP's exponentiation, and the thesis's Table 6.1."""

import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import gmpy2

from passgate.bench.findings import Figure, Findings
from passgate.errors import UserError
from passgate.lab.results import claim
from passgate.lan.timelock import institution, puzzle
from passgate.lan.timelock.solver import Solver

# Its fastest machine, a 3.06 GHz Core 2 Duo.
_THESIS_RATES = {1024: 1_396_290, 2048: 386_330, 4096: 104_780}
_BATCHES = 3
_DOCUMENT = "d0" * 32


def measure(quick: bool) -> Findings:
    findings = Findings()
    for bits, rate in _THESIS_RATES.items():
        ours = puzzle.squarings_per_second(bits, 0 if quick else 1)
        findings.figures += [
            Figure(f"timelock-{bits}", ours, "squarings/s"),
            Figure(f"timelock-{bits}-thesis", rate, "squarings/s"),
        ]
    for bits in (2048,) if quick else (2048, 4096):
        key = puzzle.generate(bits, _BATCHES * puzzle.batch_size(bits), credit=1)
        rounds = [_round(key) for _ in range(3 if quick else 9)]
        solver, peer, check = (statistics.median(times) for times in zip(*rounds, strict=True))
        findings.figures += [
            Figure(f"timelock-{bits}-solver", round(key.public.squarings / solver), "squarings/s"),
            Figure(f"timelock-{bits}-gmp", round(key.public.squarings / peer), "squarings/s"),
            Figure(f"timelock-{bits}-verify", round(check * 1000, 2), "ms"),
        ]
        ratio = statistics.median(peer / solver for solver, peer, _ in rounds)
        findings.claims.append(
            claim(f"Time-lock solver's rate over GMP's own, {bits} bits", ratio, ">=", 0.9)
        )
    return findings


def _round(key: puzzle.PrivateKey) -> tuple[float, float, float]:
    """Processor seconds for the solver, for GMP on the same puzzle, and for the check.

    The solver writes a checkpoint after every batch, which is far more often than it does by default.
    """
    public = key.public
    with TemporaryDirectory(prefix="passgate-") as directory:
        solver = Solver(_DOCUMENT, Path(directory, "solution"), checkpoint_seconds=0)
        challenge = public.challenge(solver.chain.context(0))
        exponent = (gmpy2.mpz(1) << public.squarings) + public.remainder
        start = time.thread_time()
        solver.solve(public)
        solved = time.thread_time()
        expected = gmpy2.powmod(challenge, exponent, public.modulus)
        raised = time.thread_time()
        verdict = institution.verify(_DOCUMENT, solver.chain, {public.fingerprint: key})
        checked = time.thread_time()
    if verdict.fault or int(solver.chain.links[0].solution, 16) != expected:
        raise UserError("the benchmark went wrong: the solver's answer is not GMP's, or does not verify")
    return solved - start, raised - solved, checked - raised
