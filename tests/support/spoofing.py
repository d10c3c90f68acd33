"""The adoptability model's answer for one triple."""

import numpy as np

from passgate.analysis.adoption.model import Attacker, Hosts, Mechanism, Model, Threat


def flags(size, members):
    return np.isin(np.arange(size), list(members))


def can_spoof(routes, triple, upgraded, mechanism="passport", attacker="host", compromised=()):
    """The triple is the attacker, the source and the destination, by index."""
    (m, s, d), size = triple, len(routes.topology)
    threat = Threat(Attacker(attacker), flags(size, [m]) * 1.0, flags(size, compromised), Hosts.ANYWHERE)
    model = Model(routes, Mechanism(mechanism), threat)
    return bool(model.exposure(flags(size, upgraded), np.array([s]), adopted=s in upgraded)[0, d])
