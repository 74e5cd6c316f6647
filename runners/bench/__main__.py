import sys

from runners import cli

if __name__ == "__main__":
    sys.exit(cli.run("bench"))
