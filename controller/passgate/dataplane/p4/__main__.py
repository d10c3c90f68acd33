"""`make p4`: compiles the pipeline into the cache, and brings the P4Info beside its sources up to date."""

import sys

from passgate.dataplane.p4.program import P4INFO
from passgate.dataplane.p4.tools import compiled
from passgate.errors import UserError


def main() -> None:
    try:
        pipeline = compiled(afresh=True)
    except UserError as error:
        print(f"passgate: {error}", file=sys.stderr)
        sys.exit(2)
    print(f"Compiled {pipeline.json}")
    if (p4info := pipeline.p4info.read_text()) != P4INFO.read_text():
        P4INFO.write_text(p4info)
        print(f"Updated {P4INFO.resolve()}")


if __name__ == "__main__":
    main()
