"""The two Flower apps. Flower does all networking, encryption and authentication."""

import logging
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from flwr.app import Array, ArrayRecord, ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp

from ..errors import InputError
from ..files import write_output
from ..wording import counted
from .plan import Plan, read_schema
from .site import LOG, answer
from .wire import Packet

PAUSE = 0.2


def client_app(schema: Path) -> ClientApp:
    """Flower starts a new process for each message, so the site lives in the node's state."""
    app = ClientApp()

    @app.query()
    def reply(message: Message, context: Context) -> Message:
        kept = context.state.config_records.get("site", ConfigRecord()).get("memory")
        packet, memory = answer(
            _packet(message.content),
            kept if isinstance(kept, bytes) else None,
            lambda: Plan.of(context.run_config, read_schema(schema)),
            context.node_config,
        )
        context.state["site"] = ConfigRecord({"memory": memory or b""})
        return Message(_content(packet), reply_to=message)

    return app


def server_app(schema: Path) -> ServerApp:
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        from .coordinator import Coordinator  # a site need not import it for every message

        logger, config = logging.getLogger("fedbench"), context.run_config
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
        out, patience = Path(str(config["out"])).expanduser().absolute(), float(config["patience"])
        (out / LOG).unlink(missing_ok=True)
        try:
            plan = Plan.of(config, read_schema(schema))
            nodes = _nodes(grid, int(config["sites"]), patience)
            Coordinator(plan, partial(_exchange, grid, patience), nodes, out).run()
        except InputError as error:
            write_output(out / LOG, str(error).encode())
            raise
        logger.info("The results are in %s.", out)

    return app


def _nodes(grid: Grid, expected: int, patience: float) -> list[int]:
    deadline = time.monotonic() + patience
    while len(nodes := list(grid.get_node_ids())) < expected and time.monotonic() < deadline:
        time.sleep(PAUSE)
    if len(nodes) != expected:
        raise InputError(
            f"the app expects {counted(expected, 'site')}, and {len(nodes)} are connected. Change "
            "`sites` in its pyproject.toml, or look at the sites' logs."
        )
    return nodes


def _exchange(
    grid: Grid, patience: float, packets: Mapping[int, Packet]
) -> dict[int, Packet | str]:
    messages = [Message(_content(packet), node, "query") for node, packet in packets.items()]
    waiting = dict(zip(grid.push_messages(messages), packets, strict=True))
    answers: dict[int, Packet | str] = dict.fromkeys(packets, f"gave no reply in {patience:g} s")
    deadline = time.monotonic() + patience
    while waiting and time.monotonic() < deadline:
        time.sleep(PAUSE)
        for reply in grid.pull_messages(list(waiting)):
            node = waiting.pop(reply.metadata.reply_to_message_id)
            if reply.has_error():
                answers[node] = (
                    f"has died or lost its connection (Flower's error {reply.error.code})"
                )
            else:
                answers[node] = _packet(reply.content)
    return answers


def _content(packet: Packet) -> RecordDict:
    arrays = ArrayRecord({str(number): Array(each) for number, each in enumerate(packet[1])})
    return RecordDict({"text": ConfigRecord({"json": packet[0]}), "arrays": arrays})


def _packet(content: RecordDict) -> Packet:
    arrays = content.array_records["arrays"]
    text = str(content.config_records["text"]["json"])
    return text, [arrays[str(number)].numpy() for number in range(len(arrays))]
