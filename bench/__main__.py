import argparse
import importlib
import os
import pkgutil
import platform
import sys

import bench


def main() -> int:
    names = [
        module.name for module in pkgutil.iter_modules(bench.__path__) if module.name not in ("__main__", "harness")
    ]
    parser = argparse.ArgumentParser(prog="python -m bench", description="Measures gfxlens against its targets.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)}; all by default")
    parser.add_argument("--runs", type=int, default=3, help="the fewest timed runs of each command (default: 3)")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}; there are: {', '.join(names)}")
    print(f"{len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}, median of {arguments.runs}+ runs")
    passed = True
    for name in arguments.names or names:
        for check in importlib.import_module(f"bench.{name}").run(arguments.runs):
            print(f"{'pass' if check.passed else 'FAIL'}  {name}: {check.text}", flush=True)
            passed &= check.passed
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
