"""The hosts that installers use when nothing names one. The tools themselves are asked, and their answers are kept."""

import posixpath
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tdr.errors import EnvironmentFault
from tdr.languages.environments import named_hosts
from tdr.languages.environments.package_tools import all_tools
from tdr.languages.environments.probes import FoundHosts, HostProbe
from tdr.languages.environments.store import cached
from tdr.languages.environments.tables import TextFiles
from tdr.sandbox import Network, Sandbox


async def that_tools_print(sandbox: Sandbox, running: Path, read: Sequence[Path]) -> Network:
    """`running` is the program at work, which may be TDR's copy of a tool; `read` is what that needs."""
    found = []
    for query in [query for tools in all_tools() for query in tools.printing_hosts]:
        program = running if running.name == query.program else shutil.which(query.program)
        if program:
            with suppress(EnvironmentFault):
                found += await _printed(sandbox, HostProbe(Path(program), query.script, read=read), query.label)
                found += query.also
    return Network(tuple(found))


async def that_tools_fetch_from(sandbox: Sandbox, manifests: TextFiles, variables: Mapping[str, str]) -> Network:
    """Of the tools whose manifests are among these, and that are not set to work offline."""
    found = Network()
    names = set(map(posixpath.basename, manifests.contents))
    online = [tools for tools in all_tools() if not tools.is_offline(variables, manifests)]
    for query in [query for tools in online for query in tools.fetching_hosts]:
        program = shutil.which(query.program)
        if program and query.manifest in names:
            found |= await HostProbe(Path(program), query.script).follow(sandbox, Network(), trusted=True)
    return found


async def _printed(sandbox: Sandbox, probe: HostProbe, label: str) -> list[str]:
    async def ask(folder: Path) -> FoundHosts:
        result = await probe.run(sandbox)
        lines = [line.removeprefix(label).lstrip(" -") for line in result.output.splitlines()]
        addresses = [line.split()[0] for line in lines if line.startswith("https://")]
        if not addresses:
            raise EnvironmentFault(f"{probe.program} named no address.")  # and so it is asked again the next time
        return FoundHosts(named_hosts.in_text("\n".join(addresses)))

    key = ("default hosts", probe.program, probe.program.stat().st_mtime)
    return (await cached("probe", key, ask, FoundHosts)).record.hosts
