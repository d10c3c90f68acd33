"""The tools of the soak experiment: honest senders, attackers, and a witness beside each engine."""
