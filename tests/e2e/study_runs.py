"""Runs studies on a machine that may be busy."""

from harness import read_summary

INVALID = 4
TRIES = 30


def conduct(benchlua, folder, *args, expect=0, **options):
    """A hiccup makes a run INVALID, so this resumes as a user would. The result also has `study`."""
    for _ in range(TRIES):
        result = benchlua(*args, "--resume", folder, expect=None, **options)
        if result.code != INVALID:
            break
    allowed = (expect,) if isinstance(expect, int) else expect
    assert result.code in allowed, f"exit {result.code}\n{result.out}\n{result.err}"
    result.study = read_summary(folder)
    result.words = " ".join(result.out.split())
    return result


def values_of(study, name):
    return [point["params"][name] for point in study["points"]]
