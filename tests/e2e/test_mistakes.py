"""A mistake in a scenario is named with the user's file and line, wherever it comes to light."""

import pytest

ITEM = 'dataset = function() return "a" end'
LOAD = "load = { requests = 3 }"


def gives(item):
    return f"{LOAD},\ndataset = function(ctx) return {item} end"


@pytest.mark.parametrize("flag", ["--mock", "--dry-run"])
@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (gives("5"), "not a table"),
        (gives("{ prompt = 5 }"), "`prompt` must be a string"),
        (gives('ctx.index == 3 and { prompt = "a", max_tokens = "5" } or "a"'), "request 3: `max_tokens`"),
        (gives('{ promt = "a" }'), "did you mean `prompt`"),
        (gives('{ prompt = "a", tags = { {} } }'), "`tags` maps"),
        (gives('{ prompt = "a", target = "b" }'), "no target `b`"),
        (gives('{ prompt = "a", cancel = { frame = 1 } }'), "did you mean `frames`"),
        (gives('{ prompt = "a", temperature = 0 / 0 }'), "`temperature` is nan"),
        (gives('{ prompt = "a", extra = { a = { b = 0 / 0 } } }'), "extra.a.b is nan"),
        (gives('{ prompt = "a", extra = { f = print } }'), "extra.f is a function"),
        (gives('{ prompt = "a", headers = { ["a b"] = "c" } }'), "header"),
        (gives('{ messages = { { role = "user", content = { print } } } }'), "function"),
        (gives("ctx.text(5)"), "ctx:text(...), with a colon"),
        (gives('ctx:text("many")'), "many"),
        (gives("ctx:text(-1)"), "-1"),
        (gives("ctx:image()"), "image"),
        (gives("ctx.rng.int(1, 5)"), "rng"),
        (f"{LOAD},\ndataset = bl.datasets.random({{ extra = {{ a = 1 / 0 }} }})", "extra.a is inf"),
        (f"{LOAD}, {ITEM},\ntarget = {{ extra = {{ f = print }} }}", "extra.f is a function"),
        (f"{LOAD},\nsession = function(ctx) return ctx:send(5) end", "not a table"),
        (f'{ITEM},\nload = {{ duration = 1, rate = function() return "fast" end }}', "load.rate gave fast"),
        (f"{ITEM},\nload = {{ duration = 1, rate = function() return 0 / 0 end }}", "load.rate gave nan"),
        (f"{ITEM},\nload = {{ duration = 1, arrivals = function() return -1 end }}", "load.arrivals gave -1"),
        (
            f"{ITEM},\nload = {{ duration = 1, arrivals = function(c) return c:mean_gap() end }}",
            "needs a rate",
        ),
        (
            f"{ITEM},\nload = {{ duration = 1, rate = 5, arrivals = function(c) return c.item(1) end }}",
            "colon",
        ),
    ],
)
def test_an_error_has_its_line(benchlua, scenario, flag, fields, words):
    said = benchlua("run", scenario(f"return bl.scenario({{ {fields} }})"), flag, expect=2).err
    assert "scenario.lua:2:" in said.splitlines()[-1] and words in said and "[benchlua/" not in said


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("max_tokns = 2", "did you mean `max_tokens`"),
        ("ignoreEos = true", "did you mean `ignore_eos`"),
        ('system = "Be brief."', "first in `messages`"),
        ('stream = "no"', "`stream` should be a boolean"),
    ],
)
def test_a_likely_slip_is_warned_of_once_with_its_line(benchlua, scenario, field, words):
    fields = gives(f'{{ prompt = "a", turns = 1, top_n = 1, {field} }}')
    path = scenario(f"return bl.scenario({{ {fields} }})")
    (warning,) = [line for line in benchlua("run", path, "--dry-run").err.splitlines() if "warning" in line]
    assert "scenario.lua:2:" in warning and words in warning
