"""Counts ping replies.

After its last request, `ping -c N` waits only twice the longest round trip so far, whatever -W says. On a
busy machine it then reports a late reply as lost. So each request here has a ping of its own.
"""

import subprocess


def count_replies(entry, address, count, *options):
    """Sends a request every 10 ms. `entry` is the command that enters the sender's namespace."""
    paced = f'for _ in $(seq {count}); do "$@" & sleep 0.01; done; wait'
    one = ["ping", "-n", "-c", "1", "-W", "2", *options, address]
    done = subprocess.run([*entry, "sh", "-c", paced, "sh", *one], capture_output=True, text=True)
    return done.stdout.count("bytes from")
