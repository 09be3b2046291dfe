"""The mistakes that depend on a data file: does `check` catch them after one recorded run?

    python benchmarks/probe/in_data.py FOLDER

FOLDER holds programs, each beside a `.toml` file with its mistakes. The correct one is recorded.
Then a mistake is made, and the program is only checked.
"""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path


def gradtyped(folder, *arguments):
    command = [sys.executable, "-m", "gradtyped", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def main():
    caught = without = total = 0
    for table in sorted(Path(sys.argv[1]).glob("*.toml")):
        bugs = [bug for bug in tomllib.loads(table.read_text())["bug"] if bug.get("in_data")]
        for bug in bugs if table.stem in (sys.argv[2:] or [table.stem]) else ():
            text = table.with_suffix(".py").read_text()
            with tempfile.TemporaryDirectory() as folder:
                program = Path(folder, "program.py")
                Path(folder, ".git").mkdir()
                program.write_text(text.replace(bug["old"], bug["new"]))
                without += gradtyped(folder, "check").returncode == 1
                program.write_text(text)
                recorded = gradtyped(folder, "record", "--", sys.executable, program.name)
                assert recorded.returncode == 0, recorded.stderr
                is_clean = gradtyped(folder, "check").returncode == 0
                program.write_text(text.replace(bug["old"], bug["new"]))
                checked = gradtyped(folder, "check")
            is_caught = is_clean and checked.returncode == 1
            caught, total = caught + is_caught, total + 1
            verdict = "caught" if is_caught else "missed" if is_clean else "false error"
            print(verdict, table.stem, checked.stdout, flush=True)
    print(f"caught {caught} of {total}, and {without} without a record")


if __name__ == "__main__":
    main()
