"""A tool as an agent sees it: a name, a description and two schemas."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

from msgspec import Meta, Struct, ValidationError, convert, json

from gfxlens.errors import UsageError
from gfxlens.files.confinement import confined
from gfxlens.mcp.cache import Cache
from gfxlens.mcp.paging import Answer, Question, fit
from gfxlens.tools import ToolClass

Handler = Callable[[Any, Cache], Answer]
Paths = Annotated[tuple[str, ...], Meta(min_length=1, description="Files or folders under the server's roots.")]
Target = Annotated[str, Meta(description="Such as gfx942, a card such as MI300X, or a saved rocminfo dump.")]
KernelName = Annotated[str, Meta(description="A kernel_id from an earlier answer, a name, part of one, or a glob.")]
WorkgroupSize = Annotated[int, Meta(description="Threads per workgroup.")]


class Offer(Struct, frozen=True):
    name: str
    description: str
    question: type[Question]
    answer: type[Answer]
    handler: Handler
    paged: str | None
    """The list that is paged, unless the question has a `section`."""

    def call(self, arguments: dict[str, Any], cache: Cache) -> str:
        try:
            question = convert(arguments, self.question)
        except ValidationError as error:
            names = ", ".join(sorted(self.question.__struct_fields__))
            raise UsageError(f"{error}. {self.name} takes {names}.") from error
        with confined(cache.roots):
            answer = self.handler(question, cache)
        section = getattr(question, "section", self.paged)
        return fit(answer, section, getattr(question, "offset", 0), getattr(question, "limit", 0))


def offer(*operations: Callable[..., object], paged: str | None = None) -> Callable[[Handler], Offer]:
    """`operations` are the tools that the handler calls. Its docstring is what the agent reads."""
    for operation in operations:
        if getattr(operation, "__tool_class__", None) is not ToolClass.READ_ONLY:
            raise TypeError(f"{operation.__name__} is not READ_ONLY, so it cannot be offered")

    def make(handler: Handler) -> Offer:
        hints, description = get_type_hints(handler), " ".join((inspect.getdoc(handler) or "").split())
        return Offer(handler.__name__, description, hints["question"], hints["return"], handler, paged)

    return make


def schema(record: type[Struct]) -> dict[str, Any]:
    """MCP wants an object at the top, not a reference to one."""
    (top,), definitions = json.schema_components([record])
    for definition in definitions.values():  # these are written for our developers, and cost the agent tokens
        definition.pop("title", None)
        definition.pop("description", None)
    root: dict[str, Any] = definitions.pop(top["$ref"].rpartition("/")[2])
    return root | ({"$defs": definitions} if definitions else {})
