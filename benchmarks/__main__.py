"""Print the published figures as Markdown tables, on one thread."""

import argparse
import importlib
import sys
import time
import warnings

from threadpoolctl import threadpool_limits

from .tables import DOCS, replace_section

SECTIONS = ("speed", "scale", "recovery", "calibration", "families", "subgroups")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="section", help=f"{', '.join(SECTIONS)}; all by default")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="tiny inputs: checks that the code runs, measures nothing")
    mode.add_argument("--write", action="store_true", help="also replace the sections' tables in docs/")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}; choose from {', '.join(SECTIONS)}")
    warnings.simplefilter("ignore")
    for name in arguments.sections or SECTIONS:
        section, start, tables = importlib.import_module(f"{__package__}.{name}"), time.perf_counter(), []
        print(f"## {name}\n")
        with threadpool_limits(1):
            for text in section.tables(arguments.quick):
                print(text, end="\n\n", flush=True)
                tables.append(text)
        if arguments.write:
            write = getattr(section, "write", None)
            write(tables) if write else replace_section(DOCS / "benchmarks.md", name, "\n\n".join(tables))
        print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
