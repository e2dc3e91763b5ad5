"""Which edits to a manifest or a configuration file need no approval."""

from tdr.languages.diff import FileDiff
from tdr.languages.manifests import part_for
from tdr.languages.shared.tool_declarations import settings_in
from tdr.verify.policy import Policy


def says_the_same(file: FileDiff) -> bool:
    """Whether both versions hold the same data, in a format that is known."""
    old = settings_in(file.path, file.old)
    return bool(old) and old == settings_in(file.path, file.new)


def declares_only_tools(file: FileDiff) -> bool:
    """Whether the edit adds test tools that TDR supplies, for development or to a lock file, and does nothing else."""
    if file.role != "manifest" or file.new is None:
        return False
    part = part_for(file.path)
    return part is not None and part.edits.declares_only_tools(file)


def needs_no_approval(file: FileDiff, policy: Policy) -> bool:
    """Whether a manifest only declares test tools, or changes only as approved dependencies allow."""
    if declares_only_tools(file):
        return True
    if not policy.dependencies or file.new is None:
        return False
    if file.path.endswith((".toml", ".json", ".cfg")) and settings_in(file.path, file.new) is None:
        return False
    part = part_for(file.path)
    return part is None or part.edits.keeps_run_settings(file)
