"""Constructed rocpd databases: the content of rocprofv3's JSON output, put into the schema of a real sample.

Columns are filled as rocprofiler-sdk's `generateRocpd.cpp` fills them.
"""

import gzip
import json
import sqlite3
import uuid
from contextlib import closing

SAMPLE = "profiles/rocpd/gfx1250_flydsl_gemm/146104_results.db"
RUN = "profiles/rocprofv3_json/mi350x_43k_dispatches/908_results.json.gz"
PRIVATE = "constructed-private-value"
"""Stands in the environment, the command line and the host name."""


def suffix(index):
    return f"_constructed_{index}"


def recorded_run(shared):
    return json.loads(gzip.decompress((shared / RUN).read_bytes()))["rocprofiler-sdk-tool"][0]


def guid_of(run):
    """It differs with the process id, the dispatches' times and the counters. A run's key `guid` overrides it."""
    kernels = run["buffer_records"]["kernel_dispatch"]
    times = [(kernel["start_timestamp"], kernel["end_timestamp"]) for kernel in kernels[:1] + kernels[-1:]]
    identity = repr((run["metadata"]["pid"], len(kernels), times, run.get("pmc")))
    return run.get("guid") or str(uuid.uuid5(uuid.NAMESPACE_OID, identity))


def with_counters(run, **values):
    """The run as a counter pass, in which every dispatch has these values."""
    return run | {"pmc": values}


def as_launcher(run):
    """The run's host activity without its kernels and copies."""
    return run | {"buffer_records": run["buffer_records"] | {"kernel_dispatch": [], "memory_copy": []}}


def write_rocpd(path, shared, *runs):
    """One process for each run, laid out as by `rocpd merge`: its own tables, and views over their union.

    A run has the same GUID in every file, so several runs make what merging their single files would.
    """
    with closing(sqlite3.connect(f"{(shared / SAMPLE).as_uri()}?immutable=1", uri=True)) as sample:
        metadata = dict(sample.execute("select tag, value from rocpd_metadata"))
        schema = sample.execute("select type, name, sql from sqlite_master where name not like 'sqlite%'").fetchall()
    ending = metadata["uuid"]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("begin")
        for kind, name, sql in schema:
            if kind == "table":
                for index, run in enumerate(runs):
                    database.execute(sql.replace(ending, suffix(index)).replace(metadata["guid"], guid_of(run)))
            elif ending in sql:
                parts = " union all ".join(f"select * from {name}{suffix(index)}" for index in range(len(runs)))
                database.execute(f"create view {name} as {parts}")
            else:
                database.execute(sql)
        for index, run in enumerate(runs):
            _Writer(database, index, run).write()
    return path


class _Writer:
    def __init__(self, database, index, run):
        self.database, self.index, self.run = database, index, run
        self.pid = run["metadata"]["pid"]
        self.owner = {"nid": run.get("machine", 1), "pid": self.pid}
        self.agents = {agent["id"]["handle"]: agent["node_id"] for agent in run["agents"]}
        self.strings = {}
        self.known = set()

    def insert(self, table, **values):
        names, marks = ", ".join(f"`{name}`" for name in values), ", ".join("?" * len(values))
        query = f"insert into rocpd_{table}{suffix(self.index)} ({names}) values ({marks})"
        return self.database.execute(query, list(values.values())).lastrowid

    def string(self, text):
        if text not in self.strings:
            self.strings[text] = self.insert("string", string=text)
        return self.strings[text]

    def once(self, table, id_, **values):
        if (table, id_) not in self.known:
            self.known.add((table, id_))
            self.insert(table, id=id_, **self.owner, **values)
        return id_

    def names(self, record):
        entry = self.run["strings"]["buffer_records"][record["kind"]]
        return entry["kind"], entry["operations"][record["operation"]]

    def span(self, record, extdata="{}"):
        ids, thread = record["correlation_id"], record["thread_id"]
        category = self.string(self.names(record)[0])
        event = self.insert(
            "event", category_id=category, stack_id=ids["internal"], correlation_id=ids["external"], extdata=extdata
        )
        times = {"start": record["start_timestamp"], "end": record["end_timestamp"]}
        return {**self.owner, **times, "tid": self.once("info_thread", thread, tid=thread), "event_id": event}

    def write(self):
        self.insert("metadata", tag="schema_version", value="3")
        self.insert("metadata", tag="uuid", value=suffix(self.index))
        self.insert("metadata", tag="guid", value=guid_of(self.run))
        self.insert("info_node", id=self.owner["nid"], hash=1, machine_id=PRIVATE, hostname=PRIVATE)
        self.once("info_process", self.pid, command=PRIVATE, environment=json.dumps({"TOKEN": PRIVATE}))
        for agent in self.run["agents"]:
            self.agent(agent)
        for symbol in self.run["kernel_symbols"]:
            if symbol["kernel_id"]:
                self.symbol(symbol)
        records = self.run["buffer_records"]
        messages = {entry["key"]: entry["value"] for entry in self.run["strings"]["marker_api"]}
        for record in records["hip_api"] + records["hsa_api"] + records["marker_api"]:
            self.region(record, messages.get(record["correlation_id"]["internal"]))
        for record in records["kernel_dispatch"]:
            self.dispatch(record)
        for record in records["memory_copy"]:
            self.copy(record)

    def agent(self, agent):
        self.once(
            "info_agent",
            agent["node_id"],
            type={1: "CPU", 2: "GPU"}[agent["type"]],
            absolute_index=agent["node_id"],
            logical_index=agent["logical_node_id"],
            type_index=agent["logical_node_type_id"],
            name=agent["name"],
            product_name=agent["product_name"],
            extdata=json.dumps(agent),
        )

    def symbol(self, symbol):
        same = ["code_object_id", "kernel_name", "group_segment_size", "private_segment_size"]
        same += ["sgpr_count", "arch_vgpr_count", "accum_vgpr_count"]
        values = {name: symbol[name] for name in same}
        self.once("info_kernel_symbol", symbol["kernel_id"], display_name=symbol["formatted_kernel_name"], **values)

    def region(self, record, message):
        span = self.span(record, json.dumps({"message": message} if message else {}))
        self.insert(
            "region", id=record["correlation_id"]["internal"], name_id=self.string(self.names(record)[1]), **span
        )

    def dispatch(self, record):
        info, span = record["dispatch_info"], self.span(record)
        for id_, (name, value) in enumerate(self.run.get("pmc", {}).items(), 1):
            counter = self.once("info_pmc", id_, name=name, symbol=name)
            self.insert("pmc_event", event_id=span["event_id"], pmc_id=counter, value=value)
        self.insert(
            "kernel_dispatch",
            id=info["dispatch_id"],
            agent_id=self.agents[info["agent_id"]["handle"]],
            queue_id=self.once("info_queue", info["queue_id"]["handle"]),
            stream_id=self.once("info_stream", record["stream_id"]["handle"]),
            region_name_id=self.string(""),
            **{name: info[name] for name in ("kernel_id", "dispatch_id", "private_segment_size", "group_segment_size")},
            **{f"{name}_{axis}": info[name][axis] for name in ("grid_size", "workgroup_size") for axis in "xyz"},
            **span,
        )

    def copy(self, record):
        agents = {name: self.agents[record[name]["handle"]] for name in ("src_agent_id", "dst_agent_id")}
        name = self.string(self.names(record)[1])
        self.insert("memory_copy", name_id=name, size=record["bytes"], **agents, **self.span(record))


def with_host_activity(run, pid, dispatches=200):
    """The start of the run as process `pid`, with constructed launch calls, an HSA call, a ROCTx range and copies."""
    kernels = run["buffer_records"]["kernel_dispatch"][:dispatches]
    kinds = {
        entry["kind"]: (index, entry["operations"]) for index, entry in enumerate(run["strings"]["buffer_records"])
    }
    first, last = kernels[0]["start_timestamp"], kernels[-1]["end_timestamp"]
    cpu, gpu = run["agents"][0]["id"], kernels[0]["dispatch_info"]["agent_id"]

    def record(kind, operation, correlation, start, end, **more):
        return {
            "kind": kinds[kind][0],
            "operation": kinds[kind][1].index(operation),
            "thread_id": kernels[0]["thread_id"],
            "correlation_id": {"internal": correlation, "external": 0},
            "start_timestamp": start,
            "end_timestamp": end,
            **more,
        }

    def launch(kernel):
        start, correlation = kernel["start_timestamp"], kernel["correlation_id"]["internal"]
        return record("HIP_RUNTIME_API_EXT", "hipLaunchKernel", correlation, start - 900, start - 100)

    def copy(direction, correlation, start, source, destination, size):
        agents = {"src_agent_id": source, "dst_agent_id": destination}
        return record("MEMORY_COPY", f"MEMORY_COPY_{direction}", correlation, start, start + 4000, bytes=size, **agents)

    records = {
        "kernel_dispatch": kernels,
        "hip_api": [
            *map(launch, kernels),
            record("HIP_COMPILER_API_EXT", "__hipRegisterFunction", 900_001, first - 30_000, first - 29_000),
        ],
        "hsa_api": [record("HSA_CORE_API", "hsa_init", 900_002, first - 40_000, first - 35_000)],
        "marker_api": [record("MARKER_CORE_RANGE_API", "roctxThreadRangeA", 900_003, first - 1000, last)],
        "memory_copy": [
            copy("HOST_TO_DEVICE", 900_004, first - 9000, cpu, gpu, 5 << 30),
            copy("DEVICE_TO_HOST", 900_005, last + 1000, gpu, cpu, 64),
        ],
    }
    return run | {
        "metadata": run["metadata"] | {"pid": pid},
        "strings": run["strings"] | {"marker_api": [{"key": 900_003, "value": f'step "é" of {pid}'}]},
        "buffer_records": run["buffer_records"] | records,
    }
