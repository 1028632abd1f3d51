"""Masks credentials, so that they never enter the log.

Each pattern is possessive or bounded, and starts only where a run of its characters starts: time is linear.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

_KEY = "[A-Za-z0-9_-]"
_ALNUM = "[A-Za-z0-9]"
_VENDORS = {
    "anthropic_key": rf"sk-ant-{_KEY}{{20,}}+",
    "openai_key": rf"sk-(?:proj|svcacct|admin)-{_KEY}{{20,}}+",
    "api_key": rf"sk-(?:[a-z0-9]{{1,8}}-){{0,2}}{_ALNUM}{{20,}}+{_KEY}*+"
    rf"|(?:gsk_|xai-|pplx-|r8_|lin_api_|ntn_|sbp_|dop_v1_|dapi|shp(?:at|ss|ca|pa)_|secret_){_ALNUM}{{32,}}+"
    rf"|(?:nvapi-|pcsk_|lsv2_(?:pt|sk)_|tvly-|glsa_|sntry[su]_|dckr_pat_|PMAK-|hv[sb]\.|dp\.pt\.|ATATT3"
    rf"|sb_secret_|tskey-|figd_|xkeysib-|sq0(?:atp|csp)-){_KEY}{{22,}}+",
    "echo_memory_token": r"emt_[a-z2-7]{14}_[0-9a-f]{32,}+",
    "aws_key": r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])",
    "github_token": rf"gh[pousr]_{_ALNUM}{{20,}}+|github_pat_[A-Za-z0-9_]{{22,}}+",
    "gitlab_token": rf"gl(?:pat|rt|dt|ptt)-{_KEY}{{20,}}+(?:\.[0-9a-z]{{2}}\.[0-9a-z]{{9}})?",
    "google_key": rf"AIza{_KEY}{{30,}}+|(?:GOCSPX-|ya29\.){_KEY}{{20,}}+",
    "slack_token": rf"(?:xox[abeprs]|xapp)-\d{_KEY}{{10,}}+",
    "stripe_key": rf"(?:[sr]k_(?:live|test)_|whsec_){_ALNUM}{{16,}}+",
    "huggingface_token": rf"hf_{_ALNUM}{{30,}}+",
    "npm_token": rf"npm_{_ALNUM}{{30,}}+",
    "pypi_token": rf"pypi-AgE{_KEY}{{30,}}+",
    "sendgrid_key": rf"SG\.{_KEY}{{16,}}+\.{_KEY}{{16,}}+",
    "twilio_key": r"SK[0-9a-f]{32}(?![A-Za-z0-9])",
    "telegram_token": rf"(?:bot)?\d{{8,10}}:AA{_KEY}{{32,}}+",
    "private_key": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}+",
    "jwt": rf"eyJ{_KEY}{{8,2000}}+\.{_KEY}{{8,}}+(?:\.{_KEY}++){{0,3}}",
}

_PEM_LABEL = r"[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
_PEM_GAP = r"(?:\s|\\[nr])"  # a line end may be escaped, as in JSON
_PEM_HEADER = rf"{_PEM_GAP}*+(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,80}}+"
_BASE64 = "[A-Za-z0-9+/=]"
# Without its END line, a key ends where base64 does; a short last line counts if nothing follows on it.
_PEM = (
    rf"-----BEGIN {_PEM_LABEL}(?:(?:[^-]|-(?!----))*+-----END {_PEM_LABEL}"
    rf"|(?:{_PEM_HEADER}){{0,3}}(?:{_PEM_GAP}*+{_BASE64}{{16,}}+)++(?:{_PEM_GAP}++{_BASE64}++(?! ))?"
    rf"|{_PEM_GAP}*+(?:MI|b3Bl){_BASE64}++)"
)

# An unquoted value runs to a space, a quote, or the next field of a query or connection string.
# A call or a subscript is code.
_VALUE = (
    r"""(?:\\?"(?P<double>(?:[^"\\\n]|\\[^"\n]|\\"(?![,}\s]|$)){1,512}+)\\?"|'(?P<single>[^'\n]{1,512}+)'"""
    r"""|["'`]?(?![A-Za-z_][\w.]{1,64}+[(\[](?:["']|[\w., =]{0,64}+[)\]"']))"""
    r"""(?P<secret>(?:[^\s"'`;&,]|[;&,](?![\w-]{1,40}+=))++))"""
)
_ASSIGNED = r"""(?:\\?["']|[*`]{1,2})?(?P<sign>[ \t]{0,40}+(?:=>|:=|[=:：])(?![=:])\*{0,2}[ \t]{0,40}+)"""
_PASSWORD = r"(?:pass(?:word|wd|phrase)|(?<![a-z])pwd|(?-i:(?<=_)PASS)|(?<=db_)pass)"
_KEY_NAME = (
    r"(?:secret|token|credentials?|_auth|secret_key_base"
    r"|(?:api|app|secret|access|private|account|auth|signing|encryption|master|license|subscription)"
    r"[-_ ]?key)"
)

_PLACEHOLDER = re.compile(
    r"\$(?:[A-Z_][A-Z0-9_]*+|[a-z_]++|\d|[{(].*)|[<{].*[>}]|\{\{.*|%[(s].*|%\w+%|.*\[redacted:.*|[*x.•…]++"
    r"|(?i:pass(?:word)?|pwd|your[-_].*"
    r"|none|null|nil|true|false|yes|no|str|string|required|optional|redacted|undefined|\[redacted\]?)"
)
# The name of a variable, an attribute, a file or a scheme: where the secret is or how it is kept.
_REFERENCE = re.compile(
    r"[A-Z][A-Z0-9]*+(?:_[A-Z][A-Z0-9]*+)++|[A-Za-z_]++(?:\.[A-Za-z_]++)++|[a-z]++(?:_[a-z]++)++"
    r"|(?:~|\.{0,2})(?:/[a-z0-9_.-]++)++/?|(?:[a-z]{2,12}://|arn:).*"
    r"|(?i:(?:sha|md|aes|base|argon|pbkdf|scram-sha|[hre]s|utf|ed|oauth)-?\d{1,5}(?:id)?(?:-[a-z]++)*+"
    r"|\d{1,4}\+?-?(?:char|bit|byte|digit|day|hour|min)[a-z]*+|1password|k8s[a-z-]*+|(?:[a-z]{2,10}+-){2,}+\d)"
)
_TRAILING = ".,;:)]}\\"


def _is_literal(value: str, match: re.Match[str]) -> bool:
    return not _PLACEHOLDER.fullmatch(value)


def _is_random(value: str, match: re.Match[str]) -> bool:
    """Whether a value looks generated, rather than like a word, a number or a name."""
    if len(value) < 8 or not value.isascii() or " " in value or not _is_literal(value, match):
        return False
    if _REFERENCE.fullmatch(value):
        return False
    if any(map(str.isdigit, value)):
        return any(map(str.isalpha, value)) or len(value) >= 16
    return len(value) >= 16 and not re.fullmatch(r"[a-z]{0,14}+(?:[-_/]?[A-Z]?[a-z]{2,14}+(?![a-z]))++", value)


def _is_setting(match: re.Match[str]) -> bool:
    return match[0][:3].isupper() and match["sign"] == "="


def _is_password(value: str, match: re.Match[str]) -> bool:
    """People choose words as passwords, so a word counts wherever the syntax says that it is the value."""
    if not _is_literal(value, match):
        return False
    if match["secret"] is None:
        return True
    if _REFERENCE.fullmatch(value):  # in a setting, words_like_these are a phrase and not a variable
        return _is_setting(match) and value.islower() and value.replace("_", "").isalpha()
    if match["sign"] == "=":
        return True
    return len(value) >= 6 and value.isascii() and bool(re.search(r"\d|[!@#$%^&*+=?].", value))


def _is_key(value: str, match: re.Match[str]) -> bool:
    """In a setting such as `SECRET_KEY=...`, a made-up phrase is a secret as well."""
    setting = _is_setting(match) and len(value) >= 8 and not value.isdigit()
    return _is_random(value, match) or (setting and _is_literal(value, match) and not _REFERENCE.fullmatch(value))


@dataclass(frozen=True)
class _Rule:
    kind: str  # if empty, the name of the group that matched
    cues: tuple[str, ...]  # the text has one of these, in lower case, if the pattern can match
    source: str
    accepts: Callable[[str, re.Match[str]], bool] | None = None  # judges the value; without it, all is secret

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.source)

    def apply(self, text: str, kinds: list[str]) -> str:
        def replace(match: re.Match[str]) -> str:
            start, end = match.span()
            if self.accepts:
                group = match.lastgroup or 0
                start, end = match.span(group)
                if "sign" in match.re.groupindex and group == "secret":
                    end = start + len(match[group].rstrip(_TRAILING))
                if start == end or not self.accepts(text[start:end], match):
                    return match[0]
            kinds.append(self.kind or str(match.lastgroup))
            return f"{text[match.start() : start]}[redacted:{kinds[-1]}]{text[end : match.end()]}"

        return self.pattern.sub(replace, text)


_PRIVATE_KEY = _Rule("private_key", ("private key",), _PEM)
_VENDOR_KEY = _Rule(
    "",
    (),
    rf"(?:(?<!{_ALNUM})|(?<=\\[nt])|(?<=%3D|%20))(?:"
    + "|".join(f"(?P<{kind}>{source})" for kind, source in _VENDORS.items())
    + ")",
)
_IN_CONTEXT = (
    _Rule(
        "password",
        ("://",),
        r"://[^\s/:\[\"]{0,128}+:(?!\d{1,5}[?#,\"])(?P<secret>[^\s/\"]{1,2048})@",
        _is_literal,
    ),
    _Rule("password", ("://",), r"://[\w-]{0,64}+:(?!\d{1,5}[/?#,\"])(?P<secret>[^\s@\"]{1,128}+)@", _is_literal),
    _Rule("password", ("@tcp(",), r"(?<=\w)(?<!\[redacted):(?P<secret>[^\s:]{1,128})@tcp\(", _is_literal),
    _Rule(
        "webhook",
        ("hooks",),
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[A-Za-z0-9/_-]{24,}+)",
        _is_literal,
    ),
    _Rule("token", ("bearer",), r"(?i:bearer) {1,4}(?P<secret>[\w~+/=-]++(?:\.[\w~+/=-]++)*+)", _is_random),
    _Rule(
        "token",
        ("authorization",),
        r"(?i:authorization[\"']?[:=, ]{1,4}[\"']?(?:basic|token|apikey|bot)) (?P<secret>[\w+/=-]{8,}+)",
        lambda value, match: _is_literal(value, match) and not re.fullmatch("[A-Z]?[a-z]+|[A-Z_]+", value),
    ),
    _Rule(
        "token",
        ("sig=", "signature="),
        r"(?i:[?&](?:sig|x-amz-signature))=(?P<secret>[\w%+/=-]++)",
        _is_random,
    ),
    _Rule(
        "password",
        ("curl ",),
        r"curl [^\n]{0,200}?(?<= )(?:-u|--user) [\"']?[^\s:]{1,64}+:(?P<secret>[^\s\"']++)",
        _is_literal,
    ),
    _Rule("password", ("pass", "pwd"), rf"(?i:{_PASSWORD}){_ASSIGNED}{_VALUE}", _is_password),
    _Rule(
        "password",
        ("password",),
        rf"(?i:password(?P<sign>(?: (?:for|of|to)(?: [\w.-]{{1,40}}+){{1,4}}?)? is:? "
        rf"| (?=')|(?<=--password) )){_VALUE}",
        _is_password,
    ),
    _Rule(
        "secret",
        ("secret", "token", "key", "auth", "credential"),
        rf"(?i:{_KEY_NAME}){_ASSIGNED}{_VALUE}",
        _is_key,
    ),
    _Rule(
        "secret",
        ("secret", "token", "key"),
        rf"(?i:(?:(?:api|access|secret|auth) (?:key|token) is"
        rf"|--(?:token|api-key|secret))(?P<sign> )){_VALUE}",
        lambda value, match: len(value) >= 16 and _is_random(value, match),
    ),
)
_CUE = re.compile("|".join({re.escape(cue): None for rule in (_PRIVATE_KEY, *_IN_CONTEXT) for cue in rule.cues}))
_SHORTEST_VENDOR_KEY = 16
MASKED = re.compile(r"\[redacted:[a-z_]{1,20}\]")


def mask(text: str) -> tuple[str, list[str]]:
    """The text with `[redacted:kind]` in place of each secret, and the kinds found, each once."""
    kinds: list[str] = []
    lower = text.lower()
    if "private key" in lower:
        text = _PRIVATE_KEY.apply(text, kinds)
    if max(map(len, text.split()), default=0) >= _SHORTEST_VENDOR_KEY:
        text = _VENDOR_KEY.apply(text, kinds)
    if _CUE.search(lower):
        for rule in _IN_CONTEXT:
            if any(cue in lower for cue in rule.cues):
                text = rule.apply(text, kinds)
    return text, list(dict.fromkeys(kinds))
