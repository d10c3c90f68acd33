"""What sections 8.3 and 8.4 of the paper say, as claims."""

import numpy as np

from passgate.analysis.adoption.runs import (
    HOST,
    INGRESS,
    MONITOR,
    OMNIPRESENT,
    ROUTER,
    SAVE,
    SUPPRESSION,
    Case,
)
from passgate.lab.experiments.adoptability.measure import Findings
from passgate.lab.results import Claim, claim


def checks(findings: Findings) -> list[Claim]:
    return [claim("share of AS pairs that have a route", float(findings.runs["routed"].mean()), ">=", 0.5)]


def claims(findings: Findings) -> list[Claim]:
    deployments = np.array(findings.setting.deployments)

    def threshold(case: Case) -> float:
        return float(findings.of("threshold", case).mean)

    def strong(case: Case, deployment: float) -> float:
        return float(np.interp(deployment, deployments, findings.of("strong_upgraded", case).mean))

    line = findings.of("strong_upgraded", HOST)
    off_line = float((abs(line.mean - deployments) - line.margin).max(initial=0))
    omnipresent = abs(threshold(OMNIPRESENT) - threshold(SAVE))
    suppressed = strong(SUPPRESSION, 1) - strong(ROUTER, 1)
    return [
        claim("threshold: ingress filtering less SAVE", threshold(INGRESS) - threshold(SAVE), "<", 0),
        claim("threshold: SAVE less Passport, Hosts", threshold(SAVE) - threshold(HOST), "<", 0),
        claim("threshold: SAVE less Passport, Monitors", threshold(SAVE) - threshold(MONITOR), "<", 0),
        claim("threshold: from SAVE to Passport, omnipresent Monitor", omnipresent, "<=", 0.02),
        claim("strong security: Passport's distance from the deployment", off_line, "<=", 0.01),
        claim("strong security at half deployment: SAVE", strong(SAVE, 0.5), "<=", 0.25),
        claim("strong security at half deployment: ingress filtering", strong(INGRESS, 0.5), "<=", 0.05),
        claim("strong security at full deployment: Passport, Routers", strong(ROUTER, 1), "<", 1),
        claim("strong security, Routers: without suppression less with it", -suppressed, "<", 0),
    ]
