"""Times toten, and other agent libraries beside it, on a loopback server that plays a perfect model. Linux only.

python -m venv .peers && .peers/bin/pip install -r benchmarks/requirements.txt
python benchmarks/speed
"""

import argparse
import asyncio
import os
import resource
import sys
from pathlib import Path

from comparison import Comparison, started
from libraries import LIBRARIES
from perfect_model import PerfectModel

COMPARED = ["main", "others", "start", "crowd"]
ALONE = ["interfaces", "growth", "soak"]
"""Scripts that time toten by itself."""


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=COMPARED, help=f"of {', '.join(COMPARED + ALONE)}")
    parser.add_argument("--peers", type=os.path.abspath, default=".peers/bin/python", help="the peers' Python")
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=list(LIBRARIES))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - {*COMPARED, *ALONE}:
        parser.error(f"there is no part {', '.join(unknown)}")
    if set(arguments.parts) & {*COMPARED} and not Path(arguments.peers).exists():
        parser.error(f"there is no {arguments.peers}; install the peers as --help shows")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    async with PerfectModel().serving() as model:
        for part in arguments.parts:
            if part in COMPARED:
                await Comparison(model, arguments.peers, arguments.libraries).print(part)
            else:
                async with started(sys.executable, part, model.address) as process:
                    if await process.wait():
                        sys.exit(f"The part {part} failed")
            print(flush=True)


asyncio.run(main())
