"""The evaluator and the account take any code."""

import random

import pytest

from fuzz import values


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("error")
def test_damaged_and_random_code_gets_an_account_that_adds_up(seed, tmp_path):
    chance, seeds = random.Random(seed), [data for data in values.seeds() if len(data) > 64]
    for _ in range(12):
        data = chance.choice(seeds)
        for _ in range(chance.choice((3, 20, 100))):
            data = values.mutate(data, chance)
        report = values.check(data if chance.random() < 0.8 else chance.randbytes(len(data)), tmp_path)
        assert sum(report.main_account.account.values()) == report.main_account.issue_cycles
        assert all(instruction.purpose for instruction in report.instructions)
