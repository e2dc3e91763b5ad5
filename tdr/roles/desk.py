from tdr.roles.assignment import Brief
from tdr.roles.runner import RoleRunner

Desk = RoleRunner


def brief_of(task: str, kind: str) -> Brief:
    return Brief(task=task, kind=kind)
