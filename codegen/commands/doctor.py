"""Say what was found on this machine, and how to get what was not."""

from __future__ import annotations

import argparse
import dataclasses

from ..inspection.doctor import examine
from . import FINDING, SUCCESS, add_json, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    findings = [*examine()]
    healthy = all(finding.found or not finding.needed for finding in findings)
    if options.json:
        print_json({"healthy": healthy, "findings": [*map(dataclasses.asdict, findings)]})
    else:
        width = max(len(finding.subject) for finding in findings)
        for finding in findings:
            verdict = "ok" if finding.found else "ERROR" if finding.needed else "none"
            print(f"{verdict:5}  {finding.subject:{width}}  {finding.text}")
    return SUCCESS if healthy else FINDING
