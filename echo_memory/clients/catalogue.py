"""The clients, and where each keeps its servers."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs


@dataclass(frozen=True, slots=True)
class Client:
    name: str  # also its agent id
    user_file: Callable[[], Path]
    project_file: str | None
    key: str = "mcpServers"
    defaults: Mapping[str, object] = field(default_factory=dict)  # what its entries have besides a command
    hooks: bool = False


def claude_folder() -> Path:
    return _folder("CLAUDE_CONFIG_DIR", ".claude")


def _folder(variable: str, in_home: str = "") -> Path:
    return Path(os.environ.get(variable) or Path.home() / in_home).expanduser().absolute()


def _application(name: str) -> Path:
    return platformdirs.user_config_path(name, appauthor=False, roaming=True)


def _claude_desktop_file() -> Path:
    """Windows gives a packaged application a private copy of the folder, and it reads only that."""
    local = os.environ.get("LOCALAPPDATA")
    packaged = sorted(Path(local).glob("Packages/Claude_*/LocalCache/Roaming/Claude")) if local else []
    return (packaged[0] if packaged else _application("Claude")) / "claude_desktop_config.json"


_STDIO = {"type": "stdio"}
_ALL = (
    Client(
        "claude-code", lambda: _folder("CLAUDE_CONFIG_DIR") / ".claude.json", ".mcp.json", defaults=_STDIO, hooks=True
    ),
    Client("claude-desktop", _claude_desktop_file, None),
    Client("cursor", lambda: Path.home() / ".cursor/mcp.json", ".cursor/mcp.json", defaults=_STDIO),
    Client(
        "codex",
        lambda: _folder("CODEX_HOME", ".codex") / "config.toml",
        ".codex/config.toml",
        "mcp_servers",
        {"startup_timeout_sec": 30},
    ),
    Client("vscode", lambda: _application("Code") / "User/mcp.json", ".vscode/mcp.json", "servers", _STDIO),
    Client("gemini", lambda: _folder("GEMINI_CLI_HOME") / ".gemini/settings.json", ".gemini/settings.json"),
)
CLIENTS = {client.name: client for client in _ALL}
