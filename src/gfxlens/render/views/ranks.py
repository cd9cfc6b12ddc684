"""How the ranks of a job compare."""

from gfxlens.analysis.ranks.records import Collective, RanksReport, Spread
from gfxlens.binaries.names import demangle, short_name
from gfxlens.render.document import Cell, Document, Heading, Paragraph, Table, known_columns
from gfxlens.wording import count, duration, listing, percent, size

_MOST_RANKS, _MOST_ROWS = 8, 5


def partial_remark(report: RanksReport) -> Document:
    if not report.is_partial:
        return []
    missing = listing(map(str, report.missing_ranks), most=10)
    return [
        Paragraph(
            f"Partial: no kernel was read for rank {missing}. If that one is late, its lateness looks like transfer "
            "time."
        )
    ]


def rank_times_view(report: RanksReport, most: int = _MOST_RANKS) -> Document:
    shown = report.extremes(most) if most else report.ranks
    rows: list[list[Cell]] = [
        [
            one.rank,
            *map(duration, (one.wall_ns, one.compute_ns, one.collective_ns)),
            *((duration(one.waiting_ns), one.arrived_last) if one.matched else (None, None)),
        ]
        for one in shown
    ]
    rest = len(report.ranks) - len(shown)
    remainder = f"... and {count(rest, 'rank')} between those that wait least and most." if rest else ""
    return [
        Heading(f"{count(len(report.ranks), 'rank').capitalize()}"),
        known_columns(Table(["Rank", "Wall", "Compute", "Collectives", "Waiting", "Arrived last"], rows, remainder)),
    ]


def ranks_view(report: RanksReport, most: int | None = None) -> Document:
    """`most` limits the rows of each table, and 0 shows all."""
    most_rows = _MOST_ROWS if most is None else most or None
    document = rank_times_view(report, _MOST_RANKS if most is None else most)
    document.append(_spreads(report.parts + report.kernels[:most_rows]))
    if report.collectives:
        document += [Heading("Collectives, for the mean rank"), _collectives(report.collectives, most_rows)]
    if report.hidden_share is not None:
        document.append(Paragraph(f"Computation hides {percent(report.hidden_share)} of the time in collectives."))
    remarks = [*report.notes, "Other times, and the savings, are summed over the ranks."]
    return document + [Paragraph(remark, quiet=True) for remark in remarks]


def _spreads(spreads: list[Spread]) -> Table:
    rows: list[list[Cell]] = [
        [
            *map(duration, (one.min_ns, one.median_ns, one.max_ns)),
            listing((f"rank {rank}" for rank in one.outliers), most=1) or "-",
            short_name(demangle(one.name)),
        ]
        for one in spreads
    ]
    return Table(["Least", "Median", "Most", "Far above", "Across ranks"], rows)


def _collectives(collectives: list[Collective], most: int | None) -> Table:
    rows: list[list[Cell]] = [
        [
            one.calls,
            duration(one.transfer_ns),
            duration(one.waiting_ns),
            None if one.size_bytes is None else size(one.size_bytes),
            *(rate and round(rate, 1) for rate in (one.algorithm_gb_per_s, one.bus_gb_per_s, one.link_gb_per_s)),
            one.operation if one.group == one.operation else f"{one.operation} in group {one.group}",
        ]
        for one in collectives[:most]
    ]
    columns = ["Calls", "Transfer", "Waiting", "Size", "GB/s", "Bus GB/s", "Links GB/s", "Operation"]
    rest = len(collectives) - len(rows)
    return known_columns(Table(columns, rows, f"... and {count(rest, 'more size')}." if rest else "", ("GB/s",)))
