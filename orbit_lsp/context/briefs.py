"""What a worker is told of its task beyond the instruction, so that it can take over cold."""

from dataclasses import dataclass

from orbit_lsp.context.memory import Recall
from orbit_lsp.context.prompts import template_named
from orbit_lsp.core.plan import Brief
from orbit_lsp.workspace.secrets import conceal


@dataclass(frozen=True)
class Assignment:
    """A task as an outside agent gets it."""

    instruction: str
    target: str
    brief: Brief
    recall: Recall

    def prompt(self, complaint: str) -> str:
        rules = self.recall.standing(self.instruction)
        notes = rules + self.recall.for_edit(self.instruction, rules)
        return conceal(template_named("brief").prompt(self, self.brief, notes, complaint))
