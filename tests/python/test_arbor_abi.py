"""mechanisms/arbor/host/abi.h against the header of the installed Arbor."""

import re
from pathlib import Path

import arbor

from support import ROOT, run_process

HEADER = ROOT / "mechanisms/arbor/host/abi.h"
STRUCTS = {
    "IonState": "arb_ion_state",
    "Event": "arb_deliverable_event_data",
    "EventStream": "arb_deliverable_event_stream",
    "Pack": "arb_mechanism_ppack",
    "Interface": "arb_mechanism_interface",
    "Field": "arb_field_info",
    "Ion": "arb_ion_info",
    "RandomVariable": "arb_random_variable_info",
    "Type": "arb_mechanism_type",
    "Entry": "arb_mechanism",
}
RENAMED = {
    "temperature": "temperature_degC",
    "link": "events",
    "constraint_counts": "index_constraints",
    "constraints": "index_constraints.contiguous",
}
CONSTANTS = {
    "kVersion": "ARB_MECH_ABI_VERSION",
    "Kind::kPoint": "arb_mechanism_kind_point",
    "Kind::kDensity": "arb_mechanism_kind_density",
    "Kind::kReversalPotential": "arb_mechanism_kind_reversal_potential",
    "Kind::kJunction": "arb_mechanism_kind_gap_junction",
    "Kind::kVoltage": "arb_mechanism_kind_voltage",
    "Backend::kCpu": "arb_backend_kind_cpu",
    "Backend::kGpu": "arb_backend_kind_gpu",
}


def test_every_field_lies_where_arbor_has_it():
    claims = [f"long(ours::{ours}) == {theirs}" for ours, theirs in CONSTANTS.items()]
    for name, body in re.findall(r"struct (\w+) \{(.*?)\};", HEADER.read_text(), re.DOTALL):
        claims.append(f"sizeof(ours::{name}) == sizeof({STRUCTS[name]})")
        for pointer, plain in re.findall(r"\(\*(\w+)\).*;|(\w+)(?:\[\d\])?(?: = .*)?;", body):
            field = pointer or plain
            claims.append(
                f"offsetof(ours::{name}, {field}) == "
                f"offsetof({STRUCTS[name]}, {RENAMED.get(field, field)})"
            )
    assert len(claims) > 90
    source = f'#include <cstddef>\n#include <arbor/mechanism_abi.h>\n#include "{HEADER}"\n'
    source += "namespace ours = mechfuse::arbor::abi;\n"
    source += "".join(f"static_assert({claim});\n" for claim in claims)
    include = Path(arbor.__file__).parent / "include"
    run_process("c++", "-std=c++20", "-fsyntax-only", f"-I{include}", "-xc++", "-", input=source)
