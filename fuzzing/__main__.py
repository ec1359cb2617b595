"""Mutates schemas and their helper files, and reports each that is not refused or compiled."""

import argparse
import sys
from pathlib import Path

import opsmith

from .campaign import Campaign

_CASES_IN_A_ROUND = 250


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzzing", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first case (default: 0)")
    parser.add_argument("--count", type=int, default=2000, help="of cases (default: 2000)")
    parser.add_argument("--order", type=int, default=1, help="of derivatives (default: 1)")
    parser.add_argument("--no-compile", action="store_true", help="run the generator alone")
    parser.add_argument("--output", type=Path, default="build/fuzz", help="where faults are kept")
    options = parser.parse_args()
    campaign, seeds = Campaign(options.output, options.order), range(options.count)
    for start in seeds[::_CASES_IN_A_ROUND]:
        campaign.generate(options.seed + k for k in seeds[start : start + _CASES_IN_A_ROUND])
        if not options.no_compile:
            campaign.compile(opsmith.cpu_isa())
        counts = f"{campaign.refused} refused, {campaign.accepted} accepted"
        print(f"from seed {options.seed}: {counts}, {len(campaign.faults)} faults", flush=True)
    for case, fault in campaign.faults.items():
        print(f"\n{options.output / case}:\n{fault}")
    return int(bool(campaign.faults))


if __name__ == "__main__":
    sys.exit(main())
