"""Prints the ops' error, speed and memory beside their peers', as Markdown."""

import opsmith
from opsmith.codegen.commands import existing_file
from opsmith.codegen.verification.counts import natural

from .options import common_parser, require_peers
from .report import Verdict, targets_report
from .settings import ISA_VARIABLES, Settings, run_confined
from .suites import SUITES, threads_text


def main() -> None:
    cores = opsmith.get_num_threads()
    parser = common_parser("benchmarks", __doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(SUITES)}")
    threads_help = f"repeatable (default: 1 and {cores}, or just {cores} for the long suites)"
    add("--threads", type=natural, action="append", help=threads_help)
    add("--isa", choices=ISA_VARIABLES, help="hold every library to it (default: each one's best)")
    add("--schema", type=existing_file, help="take the functions from it, not the built-in ones")
    options = parser.parse_args()
    if unknown := sorted(set(options.suites) - set(SUITES)):
        parser.error(f"there is no suite '{unknown[0]}'; expected any of: {', '.join(SUITES)}")
    names = options.suites or [name for name, suite in SUITES.items() if suite.by_default]
    usual = (cores,) if any(SUITES[name].compiles for name in names) else (1, cores)
    counts = sorted(set(options.threads or usual))
    if not 1 <= counts[0] <= counts[-1] <= cores:
        parser.error(f"--threads must be from 1 to {cores}")
    require_peers(parser)

    verdicts: dict[str, list[Verdict]] = {}
    for threads in counts:
        settings = Settings(
            threads, options.seed, options.isa, options.scale, options.only, options.schema
        )
        found = run_confined(settings, "suites:run_suites", names, not verdicts)
        verdicts[threads_text(threads)] = found
    method = "Each figure is the worst of its cases, through NumPy and through PyTorch."
    targets_report(verdicts, method).show()


if __name__ == "__main__":
    main()
