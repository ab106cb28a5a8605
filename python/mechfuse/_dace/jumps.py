"""`continue` and `return`, which the graph lacks, as a flag that guards what follows them."""

from collections.abc import Iterator

from mechfuse._dace import statements as s
from mechfuse._dace.terms import ONE, ZERO, Data, infix, load


def remove_jumps(word: str, body: s.Block, writer: s.Writer) -> None:
    """Makes each jump of this kind go to the end of `body`."""
    if any(_is(word, node) for node, _ in s.walk(body)):
        flag = writer.variable(f"{word}.flag", "i64")
        body[:] = [s.Store(flag, (), ZERO), *_flagged(word, body, flag, in_loop=False)]


def add_transparent_loop(loop: s.While, writer: s.Writer) -> None:
    """Adds a loop of our own making. A `break` in its body still ends the loop around it."""
    jumps = list(_breaks(loop.body))
    if not jumps:
        writer.add(loop)
        return
    for jump in jumps:
        jump.word = "leave"
    flag = writer.variable("break.flag", "i64")
    loop.body[:] = _flagged("leave", loop.body, flag, in_loop=True)
    writer.store(load(flag), ZERO)
    writer.add(loop)
    writer.add(s.If(infix(load(flag), "==", ONE, "bool"), [s.Jump("break")]))


def _breaks(block: s.Block) -> Iterator[s.Jump]:
    for node in block:
        if isinstance(node, s.Jump) and node.word == "break":
            yield node
        elif isinstance(node, s.If):
            yield from _breaks(node.then + node.otherwise)


def _is(word: str, node: s.Statement) -> bool:
    return isinstance(node, s.Jump) and node.word == word


def _flagged(word: str, block: s.Block, flag: Data, in_loop: bool) -> s.Block:
    result: s.Block = []
    for position, node in enumerate(block):
        if _is(word, node):
            return [*result, s.Store(flag, (), ONE), *[s.Jump("break")] * in_loop]
        result.append(node)
        if not any(_is(word, inner) for inner, _ in s.walk([node])):
            continue
        is_loop = isinstance(node, s.For | s.While)
        for inner in node.blocks():
            inner[:] = _flagged(word, inner, flag, in_loop or is_loop)
        if not in_loop:
            rest = _flagged(word, block[position + 1 :], flag, in_loop)
            return [*result, s.If(infix(load(flag), "==", ZERO, "bool"), rest)]
        if is_loop:
            result.append(s.If(infix(load(flag), "==", ONE, "bool"), [s.Jump("break")]))
    return result
