"""Which folders are JavaScript projects."""

from tdr.languages.environments.tables import TextFiles, table_at
from tdr.languages.javascript.package_json import DEPENDENCY_TABLES
from tdr.languages.javascript.workspaces.members import PNPM_WORKSPACE, manifest_in, members_among
from tdr.languages.parts.roots import ProjectRoots

_OF_A_PROJECT = {"name", "scripts", "workspaces", *DEPENDENCY_TABLES}


class JavaScriptRoots(ProjectRoots):
    markers = ("package.json", PNPM_WORKSPACE)
    needs_tests = True

    def is_root(self, folder: TextFiles) -> bool:
        """Not if its package.json only says how the modules there are loaded."""
        return PNPM_WORKSPACE in folder.contents or bool(folder.json("package.json").keys() & _OF_A_PROJECT)

    def includes(self, folder: TextFiles, inner: str) -> bool:
        """Also a package that leaves its tests to the script of the one around it."""
        if members_among([inner], folder):
            return True
        own, outer = folder.json(manifest_in(inner)), folder.json("package.json")
        has_own_tools = "test" in table_at(own, "scripts") or own.get("devDependencies")
        return "test" in table_at(outer, "scripts") and not has_own_tools
