import os
import sys

# `python -m` puts the current folder first, where a tool may write a file that a later import would then run.
if sys.path[0] == os.getcwd():
    del sys.path[0]

from toten.cli.app import main

main()
