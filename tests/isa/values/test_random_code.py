"""The evaluator and the account take any code."""

import random

import pytest
from support.lanes import kernel

from fuzz import values
from gfxlens.tools.kernels import make_selection
from gfxlens.tools.show import show_kernel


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


def test_the_upper_half_of_exec_is_an_ordinary_register_in_wave32(compile_hip):
    narrow = 'asm volatile("s_add_u32 exec_lo, exec_hi, 1"); out[threadIdx.x] = 1;'
    report = show_kernel([compile_hip(kernel(narrow), "gfx1100")], make_selection(None, None, None, None))
    assert [listed.mnemonic for listed in report.instructions if listed.purpose == "memory"][-1] == "global_store_b32"
