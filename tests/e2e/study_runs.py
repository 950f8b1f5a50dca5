"""Runs studies."""

from harness import read_summary


def conduct(benchlua, folder, *args, **options):
    """Starts the study in `folder`, or goes on with it. The result also has `study` and `words`."""
    result = benchlua(*args, "--resume", folder, **options)
    result.study = read_summary(folder)
    result.words = " ".join(result.out.split())
    return result


def values_of(study, name):
    return [point["params"][name] for point in study["points"]]
