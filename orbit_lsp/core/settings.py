"""Every setting, with its default. The string under a field is its entry in the manual."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from orbit_lsp.core.keys import key_named
from orbit_lsp.core.tables import Url
from orbit_lsp.core.tables.agents import AgentSettings
from orbit_lsp.core.tables.hunt import HuntSettings
from orbit_lsp.core.tables.mcp import McpServer
from orbit_lsp.core.tables.notify import NotifySettings
from orbit_lsp.core.tables.speech import SpeechSettings


class Endpoint(BaseModel, extra="forbid", frozen=True):
    base_url: Url | None = None
    """An OpenAI-compatible server, in place of a model that Orbit runs itself."""
    api_key_env: str = "ORBIT_API_KEY"
    """The variable or stored key that holds the server's key."""
    retries: int = Field(default=2, ge=0, le=10)
    """For a busy or unreachable server."""
    timeout: float = Field(default=600, gt=0)
    """Seconds for one reply."""

    @property
    def api_key(self) -> str | None:
        return key_named(self.api_key_env)


class ModelSettings(Endpoint, frozen=True):
    """A table `[profiles.NAME]` holds any of these too. A chosen profile replaces them all, so that
    it never inherits another model's address."""

    model: str | None = None
    """A catalogue name, a repository, a GGUF path or a server's model. Unset: the best one
    downloaded."""
    context_size: int | None = Field(default=None, ge=512)
    """Tokens for a prompt and its reply. Unset: 8,192 when embedded, or as the server reports."""
    context_budget: int = Field(default=300, ge=0, le=32_000)
    """Tokens for the imports, signatures and constants shown with a region."""
    memory_budget: int = Field(default=200, ge=0, le=32_000)
    """Tokens for rules and lessons."""
    projector: str | None = None
    """The `mmproj` file that lets the embedded model take images."""
    thinking: bool = False
    """Lets a reasoning model think first, with 4,096 more tokens."""
    answers_first: bool | None = None
    """A fix asks for an answer before it searches. Unset: on for a capable model."""
    prewarm: bool | None = None
    """Reads the code at a resting cursor, except on battery. Unset: on when embedded."""
    options: dict[str, Any] = {}
    """Extra fields for a server's requests."""
    ready_timeout: float = Field(default=0, ge=0)
    """Seconds to wait for a server that is starting."""
    threads: int | None = Field(default=None, ge=1)
    """For the embedded model. Unset: as `orbit tune` found, or the physical cores, up to 16."""
    batch_size: int | None = Field(default=None, ge=32, le=4096)
    """Tokens of a prompt that the embedded model reads at once. Unset: as tuned, or 512."""
    flash_attention: bool | None = None
    """For the embedded model. Unset: as tuned, or on where the device has it."""
    cache_type: Literal["f16", "bf16", "q8_0"] | None = None
    """Of the embedded model's KV cache; `q8_0` needs flash attention. Unset: as tuned, or `f16`."""
    repack: bool | None = None
    """Lets llama.cpp rearrange the weights for the CPU. Unset: as tuned, or by the CPU's kind."""
    prompt_cache_mb: int = Field(default=2048, ge=0)
    """Disk for prompts that the embedded model has read, to outlast the host; 0 keeps none."""
    gpu_layers: int = -1
    """How many of the embedded model's layers go to a GPU; -1 is all."""
    slots: int | None = Field(default=None, ge=1, le=64)
    """How many tasks or candidates it gets at once. Unset: as the server reports."""
    stall_timeout: float = Field(default=120, gt=0)
    """Seconds of silence from a server before the next worker, if any, takes over."""


class EmbeddingSettings(Endpoint, frozen=True):
    """The model for [search by meaning](models.md#embeddings)."""

    model: str = "ibm-granite/granite-embedding-30m-english"
    """A sentence-transformers model, the absolute path of one, or a server's model."""
    api_key_env: str = "ORBIT_EMBEDDING_API_KEY"
    """The variable or stored key that holds the server's key."""
    enabled: bool = True
    """Search by meaning, beside search by words."""
    background: bool | None = None
    """Embeds without being asked. Unset: on unless a server is set."""


class CompletionSettings(BaseModel, extra="forbid", frozen=True):
    """[Suggestions as you type](completion.md)."""

    enabled: bool | None = None
    """Unset: on unless the model is behind a server."""
    model: str | None = None
    """A smaller model, loaded beside the main one, or another model of the same server."""


class SandboxSettings(BaseModel, extra="forbid", frozen=True):
    """What a [check](checks.md) may use."""

    timeout: float = Field(default=120, gt=0)
    """Seconds for one command."""
    memory_mb: int = Field(default=4096, ge=16)
    """For all its processes and, under bubblewrap, the files it writes."""
    processes: int = Field(default=256, ge=4)
    """How many it may have at once."""
    read: list[str] = []
    """More paths to read, such as `".env"`, a sibling project or a service's socket."""
    write: list[str] = []
    """Paths whose changes last."""
    env: list[str] = []
    """More variables to pass on."""
    ports: list[Annotated[int, Field(ge=1024, le=65535)]] = []
    """Ports of services on this machine, from 1024 up."""
    network: bool = False
    """Opens the whole network."""
    required: bool = True
    """`false` runs checks without asking where no sandbox works."""


class Settings(ModelSettings, frozen=True):
    """How a run goes."""

    profile: str | None = None
    """The profile to use."""
    profiles: dict[str, ModelSettings] = {}
    embedding: EmbeddingSettings = EmbeddingSettings()
    completion: CompletionSettings = CompletionSettings()
    mcp: dict[str, McpServer] = {}
    agents: dict[str, AgentSettings] = {}
    workers: list[str] = Field(default=["default"], min_length=1)
    """Profiles and agents, in order of [relay](missions.md#workers-and-relay)."""
    planner: str | None = None
    """The worker that plans. Unset: the first."""
    token_budget: int = Field(default=2_000_000, ge=1)
    """Tokens of prompts and replies for a run, over all workers and resumes."""
    time_budget: float = Field(default=8 * 3600, gt=0)
    """Seconds for a run."""
    approval_timeout: float = Field(default=300, gt=0)
    """Seconds that a question waits when there is no terminal or editor to ask in. No answer counts
    as no."""
    notify: NotifySettings = NotifySettings()
    hunt: HuntSettings = HuntSettings()
    speech: SpeechSettings = SpeechSettings()
    attempts: int = Field(default=3, ge=1, le=10)
    """Replies asked for before an edit fails."""
    restricted: bool = False
    """Starts no check, MCP server or agent, and [trusts](privacy.md#trust) no workspace."""
    allow_delete: bool = False
    """Lets plans delete files."""
    check: str | Literal[False] | None = None
    """The test command, or `false` for none. Unset: [as found](checks.md#which-commands)."""
    linters: list[str] | None = None
    """Commands that must find nothing new. Unset: as found."""
    formatters: dict[str, str] | None = None
    """For each file ending, a command that rewrites the file named after it. Unset: as found."""
    rounds: int = Field(default=3, ge=1, le=10)
    """Candidates checked before an edit fails."""
    sandbox: SandboxSettings = SandboxSettings()
    local_servers: list[Url] = ["http://127.0.0.1:11434", "http://127.0.0.1:1234"]
    """Loopback addresses at which the first use looks for models."""

    @property
    def completes(self) -> bool:
        """Nobody asks for a completion, so it reaches a server only if told to."""
        return not self.base_url if self.completion.enabled is None else self.completion.enabled
