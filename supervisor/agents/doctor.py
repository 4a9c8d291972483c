"""How each agent would be supervised here, and what stands in the way. It changes nothing."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from supervisor.agents.programs import InstalledAgent, output_of, version_in
from supervisor.agents.registry import AgentSpec


@dataclass(frozen=True, slots=True)
class Diagnosis:
    spec: AgentSpec
    install: InstalledAgent | None
    obstacles: tuple[str, ...] = ()


def diagnose(spec: AgentSpec, env: Mapping[str, str], cwd: Path) -> Diagnosis:
    if not (path := shutil.which(spec.program, path=env.get("PATH"))):
        return Diagnosis(spec, None)
    install = InstalledAgent(path, version_in(output_of([path, "--version"], env)), env, cwd)
    if not install.version:
        return Diagnosis(spec, install, (f"`{spec.program} --version` gave no version.",))
    obstacles = resolve_name(spec.obstacles)(install) if spec.obstacles else ()
    return Diagnosis(spec, install, tuple(obstacles))
