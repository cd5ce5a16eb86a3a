"""Reading back what each tracker stored in a run's directory, with its vendor's own reader or messages."""

import csv
import json
import struct
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Stored:
    config: dict = field(default_factory=dict)
    numbers: dict = field(default_factory=lambda: defaultdict(list))
    """Each metric's (step, value) pairs, in the order logged."""
    texts: dict = field(default_factory=lambda: defaultdict(list))
    run_ids: set = field(default_factory=set)

    def add(self, name, step, value):
        if isinstance(value, str) and value not in ("NaN", "Infinity", "-Infinity"):
            self.texts[name].append((step, value))
        else:
            self.numbers[name].append((step, float(value)))


def tensorboard_events(directory):
    from tensorboard.backend.event_processing import event_accumulator

    everything = event_accumulator.STORE_EVERYTHING_SIZE_GUIDANCE
    return event_accumulator.EventAccumulator(str(directory / "tensorboard"), everything).Reload()


def tensorboard_rows(directory):
    """The step and the scalars of each event, with none of a viewer's hiding of replaced points."""
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    files = sorted((directory / "tensorboard").glob("*tfevents*"))
    events = [event for file in files for event in LegacyEventFileLoader(str(file)).Load()]
    scalars = [
        (event.step, {x.tag: x.simple_value for x in event.summary.value if x.HasField("simple_value")})
        for event in events
    ]
    return [(step, values) for step, values in scalars if values]


def read_tensorboard(directory):
    from tensorboard.plugins.hparams import metadata

    stored, events = Stored(run_ids={"tensorboard"}), tensorboard_events(directory)
    for tag in events.Tags()["scalars"]:
        stored.numbers[tag] = [(event.step, event.value) for event in events.Scalars(tag)]
    for tag in events.Tags()["tensors"]:
        plugin = events.SummaryMetadata(tag).plugin_data
        if plugin.plugin_name == "text":
            stored.texts[tag] = [(e.step, e.tensor_proto.string_val[0].decode()) for e in events.Tensors(tag)]
        elif plugin.plugin_name == "hparams":
            hparams = metadata.parse_session_start_info_plugin_data(plugin.content).hparams
            stored.config = {key: getattr(value, value.WhichOneof("kind")) for key, value in hparams.items()}
    return stored


def wandb_records(directory, kind):
    """The records of one kind, as dicts. The items of a row or a config are one dict in that."""
    from wandb.proto.wandb_internal_pb2 import Record

    files = sorted((directory / "wandb").glob("offline-run-*/*.wandb"), key=lambda f: f.stat().st_mtime_ns)
    records = (Record.FromString(entry) for file in files for entry in _log_entries(file.read_bytes()))
    return [_wandb_fields(getattr(record, kind)) for record in records if record.HasField(kind)]


def _log_entries(data):
    """W&B's file is a LevelDB log behind a short head. No reader of it is in all of W&B's versions."""
    block, head, position, entry = 32 << 10, struct.Struct("<IHB"), 7, b""
    while position + head.size <= len(data):
        _, length, part = head.unpack_from(data, position)
        position += head.size + length
        entry += data[position - length : position]
        if part in (1, 4):  # It is a whole entry, or the last part of one.
            yield entry
            entry = b""
        if -position % block < head.size:
            position += -position % block


def _wandb_fields(message):
    from google.protobuf.json_format import MessageToDict

    fields = MessageToDict(message, preserving_proto_field_name=True)
    for name in fields.keys() & {"item", "update"}:
        items = getattr(message, name)
        fields[name] = {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}
    return {"exit_code": 0} | fields if hasattr(message, "exit_code") else fields


def _dotted(sections, above=""):
    for key, value in sections.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{above}{key}.")
        else:
            yield above + key, value


def read_wandb(directory):
    stored = Stored(run_ids={record["run_id"] for record in wandb_records(directory, "run")})
    for record in wandb_records(directory, "config"):
        settings = _dotted(record.get("update", {}))
        stored.config |= {key: value for key, value in settings if not key.startswith("_wandb")}
    axis = next(m["step_metric"] for m in wandb_records(directory, "metric") if m.get("glob_name") == "*")
    for record in wandb_records(directory, "history"):
        for name, value in record["item"].items():
            if name not in (axis, "_step", "_runtime", "_timestamp") and isinstance(value, str | int | float):
                stored.add(name, record["item"][axis], value)
    return stored


def comet_archives(directory):
    """Each attempt's experiment.json, and its messages, with an upload's bytes under "content"."""
    for path in sorted((directory / "comet").glob("*.zip"), key=lambda f: f.stat().st_mtime_ns):
        with zipfile.ZipFile(path) as archive:
            messages = [json.loads(line) for line in archive.read("messages.json").splitlines()]
            messages = [{"type": message["type"], **message["payload"]} for message in messages]
            for message in messages:
                if message["type"] == "file_upload":
                    message["content"] = archive.read(message["file_path"])
            yield json.loads(archive.read("experiment.json")), messages


def read_comet(directory):
    stored = Stored()
    for experiment, messages in comet_archives(directory):
        stored.run_ids.add(experiment["offline_id"])
        for message in messages:
            if message["type"] == "parameter_msg" and message["param"]["source"] == "manual":
                stored.config[message["param"]["paramName"]] = message["param"]["paramValue"]
            elif (metric := message.get("metric")) and metric["metricName"] != "process duration":
                stored.add(metric["metricName"], metric["step"], metric["metricValue"])
            elif message.get("upload_type") == "text-sample":
                point = (message["additional_params"]["step"], message["content"].decode())
                stored.texts[message["metadata"]["name"]].append(point)
    return stored


def mlflow_client(directory):
    import mlflow
    import sqlalchemy

    return mlflow.MlflowClient(str(sqlalchemy.URL.create("sqlite", database=f"{directory}/mlflow/mlflow.db")))


def mlflow_runs(client):
    return client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])


def read_mlflow(directory):
    stored, client = Stored(), mlflow_client(directory)
    for run in mlflow_runs(client):
        stored.run_ids.add(run.info.run_id)
        stored.config |= run.data.params
        for name in run.data.metrics:
            history = sorted(client.get_metric_history(run.info.run_id, name), key=lambda m: m.timestamp)
            stored.numbers[name] = [(metric.step, metric.value) for metric in history]
    for folder in directory.glob("mlflow/artifacts/*/artifacts/text"):
        for file in sorted(folder.rglob("*.txt"), key=lambda f: int(f.stem)):
            name = str(file.parent.relative_to(folder))
            stored.texts[name].append((int(file.stem), file.read_bytes().decode()))
    return stored


def csv_table(directory):
    with open(directory / "metrics.csv", newline="", encoding="utf-8") as file:
        return list(csv.reader(file, strict=True))


def read_csv(directory):
    stored, (header, *rows) = Stored(run_ids={"csv"}), csv_table(directory)
    for step, _, *cells in rows:
        for name, cell in zip(header[2:], cells, strict=True):
            try:
                stored.add(name, int(step), float({"True": 1, "False": 0}.get(cell, cell)))
            except ValueError:
                if cell:
                    stored.add(name, int(step), cell)
    return stored


READERS = {
    "tensorboard": read_tensorboard,
    "wandb": read_wandb,
    "comet": read_comet,
    "mlflow": read_mlflow,
    "csv": read_csv,
}


def read(name: str, directory: Path) -> Stored:
    return READERS[name](directory)
