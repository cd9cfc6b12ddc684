"""A file that has a profile's name and another content is refused with what it lacks."""

import pytest


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("7_kernel_trace.csv", "Kind,Kernel Name,Start,End\nKERNEL_DISPATCH,k,1,2\n", "has no header that a profiler"),
        ("7_kernel_trace.csv", "Kind,Kernel_Name,Start_Timestamp,End_Timestamp\nKERNEL,k\0,1,2\n", "holds NUL bytes"),
        ("trace.json", '```json\n{"traceEvents": []}\n```\n', "does not start with `{` or `[`"),
    ],
)
def test_the_cause_is_named(cli, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    result = cli("analyze", tmp_path / name)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
