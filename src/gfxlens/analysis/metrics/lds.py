"""The local data share, as in rocprof-compute's LDS panel."""

from gfxlens.analysis.metrics.metric import CDNA2_ON, EVERY, RDNA, Chip, Metric, ratio

_CYCLES = ("SQ_LDS_BANK_CONFLICT", "SQ_LDS_IDX_ACTIVE")

PER_ACCESS = Metric("lds_conflicts_per_access", "ratio", "Cycles lost to bank conflicts for each useful LDS cycle")


@PER_ACCESS.formula(*_CYCLES)
def _conflicts_per_access(_chip: Chip, conflicts: float, active: float) -> float | None:
    return ratio(conflicts, max(active - conflicts, 0))


PER_ACCESS.scaled("LdsBankConflict", suggest=False)


# `LDSBankConflict` is a share of LDS cycles on RDNA, but of all cycles on CDNA (rocprofiler-sdk's counter_defs.yaml).
@PER_ACCESS.formula("LDSBankConflict", on=RDNA)
def _conflicts_from_percent(chip: Chip, percent: float) -> float | None:
    return _conflicts_per_access(chip, percent, 100)


_BYTES = Metric("lds_bytes", "bytes", "Bytes that the LDS could have moved in its useful cycles")


@_BYTES.formula(*_CYCLES)
def _bytes(chip: Chip, conflicts: float, active: float) -> float:
    banks = 64 if chip.architecture == "CDNA4" else 32
    return max(active - conflicts, 0) * banks * 4


METRICS = [
    Metric("lds_instructions", "instructions", "LDS instructions in a dispatch").scaled("SQ_INSTS_LDS", on=EVERY),
    Metric("lds_utilisation", "share", "Counted cycles in which the LDS worked, conflicts included")
    .busy("SQ_LDS_IDX_ACTIVE")
    .percent("LdsUtil"),
    Metric("lds_bytes_per_s", "bytes/s", "LDS bandwidth, as if each useful cycle used every bank", parts=(_BYTES,)),
    PER_ACCESS,
    Metric("lds_conflicts_per_instruction", "cycles", "Cycles lost to bank conflicts by an LDS instruction").quotient(
        "SQ_LDS_BANK_CONFLICT", "SQ_INSTS_LDS"
    ),
    Metric("lds_conflict_share", "share", "The LDS's working cycles that were lost to bank conflicts")
    .quotient(*_CYCLES)
    .percent("LDSBankConflict", on=RDNA, suggest=True),
    Metric("lds_conflict_time_share", "share", "Counted cycles in which the LDS was resolving bank conflicts")
    .busy("SQ_LDS_BANK_CONFLICT")
    .percent("LDSBankConflict"),
    Metric("lds_latency_cycles", "cycles", "Mean time for an LDS instruction to finish")
    .quotient("SQ_INST_LEVEL_LDS_ACCUM", "SQ_INSTS_LDS", suggest=False)
    .scaled("LdsLatency", on=CDNA2_ON),
]
