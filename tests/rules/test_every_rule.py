"""No rule is registered without a test that makes it fire."""

from types import SimpleNamespace

import pytest
from support.rule_cases import rule_case, rule_cases


def test_every_rule_has_a_firing_case_and_a_near_miss(cli):
    registered = {rule["name"] for rule in cli("explain", "-f", "json").json["rules"]}
    assert {rule for rule, _ in rule_cases()} == registered, "write a @rule_case for each rule, under tests/rules"


@pytest.mark.parametrize(("faulty", "fired"), [(True, "another"), (False, "slower")])
def test_a_case_fails_if_its_rule_stays_silent_or_fires_on_the_near_miss(faulty, fired):
    @rule_case("slower")
    def test(faulty):
        return SimpleNamespace(json={"findings": [{"rule": fired}]})

    with pytest.raises(AssertionError, match="slower among"):
        test(faulty=faulty)
