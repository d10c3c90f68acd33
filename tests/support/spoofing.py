"""The adoptability model's answer for one triple."""

import numpy as np

from passgate.analysis.adoption.model import Attacker, Hosts, Mechanism, Model, Threat
from passgate.analysis.adoption.routes import Routes
from passgate.analysis.routing import Routing


def flags(size, members):
    return np.isin(np.arange(size), list(members))


def can_spoof(topology, triple, upgraded, mechanism="passport", attacker="host", compromised=()):
    """Whether S's benefit is nil when M is the only attacker and D the only destination. All are indices."""
    (m, s, d), size = triple, len(topology)
    threat = Threat(Attacker(attacker), flags(size, [m]) * 1.0, flags(size, compromised), Hosts.ANYWHERE)
    model = Model(Routes(topology, Routing.VALLEY_FREE, flags(size, [d]) * 1.0), Mechanism(mechanism), threat)
    benefit, _ = model.security(flags(size, upgraded))
    return {0: True, 1: False}[benefit[s]]
