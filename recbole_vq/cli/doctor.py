"""`recbole-vq doctor`."""

import argparse
import sys


def main(argv: list[str]) -> None:
    argparse.ArgumentParser(
        prog="recbole-vq doctor",
        description="Describe this machine and install, and say what to fix. Exits with status 1 if there is any.",
    ).parse_args(argv)

    from recbole_vq.jobs.doctor import examine

    findings = list(examine())
    width = max(len(finding.subject) for finding in findings)
    lines = [f"{finding.subject:<{width}}  {finding.state}" for finding in findings]
    cures = [f"- {finding.subject}: {finding.cure}" for finding in findings if finding.cure]
    text = "\n".join([*lines, "", "To fix:" if cures else "Nothing to fix.", *cures])
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))
    if cures:
        sys.exit(1)
