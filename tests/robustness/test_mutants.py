"""A short run of `make fuzz`."""

from fuzzing.campaign import Campaign
from fuzzing.cases import SCHEMA, written
from fuzzing.outcomes import Sources
from opsmith.codegen.checking import check_schema
from opsmith.codegen.emit import literals
from support.random_bodies import FIRST_SEED


def test_a_mutant_gets_a_located_error_or_compiles(tmp_path):
    campaign = Campaign(tmp_path, order=1)
    campaign.generate(range(FIRST_SEED, FIRST_SEED + 60))
    campaign.compile("baseline")
    assert campaign.faults == {}
    assert campaign.refused > 10 and campaign.accepted > 5


def test_a_warning_is_traced_to_its_case(tmp_path, monkeypatch):
    sources, factory = Sources(), "- func: f() -> Tensor\n  dtypes: bool\n  shape: ()\n  doc: a??/b"
    ops = check_schema(written({SCHEMA: factory}, tmp_path))
    sources.add("sound", ops)
    monkeypatch.setattr(literals, "_PLAIN", literals._PLAIN | {ord("?")})
    sources.add("trigraph", ops)
    assert "trigraph" in sources.complaints(tmp_path, "baseline").pop("trigraph")
