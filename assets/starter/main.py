"""Reads the arguments as JSON on standard input, and prints the result as JSON."""

import json
import sys

arguments = json.load(sys.stdin)
print(json.dumps({"words": len(arguments["text"].split())}))
