"""The JSON of the API. Generated from openapi/openapi.json by `datamodel-codegen`; do not edit."""

from __future__ import annotations

from typing import Literal, NotRequired, TypeAlias, TypedDict

Cause: TypeAlias = Literal[
    "no_such_host", "dns", "connect", "tls", "timeout", "status", "challenge", "redirects", "body"
]


ChangeKind: TypeAlias = Literal["robots", "override"]


class CheckRequest(TypedDict):
    agent: str
    urls: list[str]
    fallback: NotRequired[list[str]]
    purpose: NotRequired[Literal["train_ai", "ai_use", "search"] | None]
    wait_ms: NotRequired[int | None]


CrawlerCategory: TypeAlias = Literal[
    "ai_training",
    "ai_search",
    "ai_assistant",
    "ai_other",
    "search_engine",
    "seo",
    "advertising",
    "social_preview",
    "feed_reader",
    "archiver",
    "academic",
    "monitoring",
    "scanner",
    "tool",
]


Diagnosis: TypeAlias = Literal[
    "unknown_issuer",
    "expired_certificate",
    "wrong_certificate_name",
    "invalid_certificate",
    "old_tls",
    "tls_handshake",
    "proxy_connection",
    "proxy_error",
    "refusal_behind_proxy",
    "malformed_answer",
    "partial_file",
    "web_page",
]


Directive: TypeAlias = Literal["disallow", "allow"]


class EvaluateRequest(TypedDict):
    robots_txt: str
    encoding: NotRequired[Literal["text", "base64"] | None]
    agent: str
    urls: list[str]
    fallback: NotRequired[list[str]]
    purpose: NotRequired[Literal["train_ai", "ai_use", "search"] | None]


ExportFormat: TypeAlias = Literal["jsonl", "warc"]


FileEncoding: TypeAlias = Literal["text", "base64"]


FileKind: TypeAlias = Literal["robots", "tdmrep"]


FindingCode: TypeAlias = Literal[
    "delay_drops_rules",
    "groups_merge",
    "html",
    "too_large",
    "rule_outside_group",
    "joined_lines",
    "unreadable_agent",
    "unreadable_delay",
    "unreadable_usage",
    "group_drops_usage",
    "usage_outside_group",
    "typo",
    "missing_colon",
    "litter",
    "unreadable_line",
    "delay_outside_group",
    "path_without_slash",
    "absolute_url",
    "space_in_path",
    "stray_character",
    "several_values",
    "relative_sitemap",
    "overridden_rule",
    "google_differs",
    "redundant_rule",
    "unknown_key",
    "more_findings",
]


class GroupSpec(TypedDict):
    agents: list[str]
    allow: NotRequired[list[str]]
    disallow: NotRequired[list[str]]
    crawl_delay_ms: NotRequired[int | None]


ImagePreview: TypeAlias = Literal["none", "standard", "large"]


LicenseSource: TypeAlias = Literal["robots_txt", "link_header", "link_element", "inline"]


class LintRequest(TypedDict):
    robots_txt: str
    encoding: NotRequired[Literal["text", "base64"] | None]


Moment: TypeAlias = str


Outcome: TypeAlias = Literal["fetched", "not_modified", "absent", "forbidden", "unreachable", "blocked"]


OverrideAction: TypeAlias = Literal["deny", "allow", "delay", "rate"]


class OverrideIds(TypedDict):
    ids: list[int]
    made: int


class OverrideRequest(TypedDict):
    host: str
    subdomains: NotRequired[bool | None]
    path: NotRequired[str | None]
    agent: NotRequired[str | None]
    purpose: NotRequired[Literal["train_ai", "ai_use", "search"] | None]
    action: Literal["deny", "allow", "delay", "rate"]
    delay_ms: NotRequired[int | None]
    per_second: NotRequired[float | None]
    concurrency: NotRequired[int | None]
    note: str
    expires_at: NotRequired[Moment | None]


class PageHeader(TypedDict):
    name: str
    value: str


class PageRequest(TypedDict):
    agent: str
    url: str
    headers: NotRequired[list[PageHeader]]
    html: NotRequired[str | None]
    fallback: NotRequired[list[str]]
    site_files: NotRequired[bool | None]
    wait_ms: NotRequired[int | None]


class PermitRequest(TypedDict):
    agent: str
    urls: list[str]
    lease_ms: NotRequired[int | None]
    fallback: NotRequired[list[str]]
    purpose: NotRequired[Literal["train_ai", "ai_use", "search"] | None]
    wait_ms: NotRequired[int | None]
    turn_wait_ms: NotRequired[int | None]


Preference: TypeAlias = Literal["allow", "deny"]


class Preferences(TypedDict):
    train_ai: NotRequired[Literal["allow", "deny"] | None]
    ai_use: NotRequired[Literal["allow", "deny"] | None]
    search: NotRequired[Literal["allow", "deny"] | None]


class Problem(TypedDict):
    title: str
    status: int
    detail: str


class ProxyLocation(TypedDict):
    listen: str


Purpose: TypeAlias = Literal["train_ai", "ai_use", "search"]


Reason: TypeAlias = Literal[
    "rule",
    "no_matching_rule",
    "robots_file",
    "no_robots_file",
    "forbidden",
    "unreachable",
    "pending",
    "overloaded",
    "store_unavailable",
    "blocked_address",
    "invalid_url",
    "override",
    "usage",
    "paced",
    "outside_visit_time",
    "no_record",
    "invalid_visit",
]


RecordKey: TypeAlias = Literal[
    "user-agent",
    "allow",
    "disallow",
    "crawl-delay",
    "request-rate",
    "visit-time",
    "sitemap",
    "clean-param",
    "host",
    "content-usage",
    "content-signal",
    "license",
]


class Redirect(TypedDict):
    status: int
    url: str


class RefreshRequest(TypedDict):
    url: str
    agent: NotRequired[str | None]
    file: NotRequired[Literal["robots", "tdmrep"] | None]


class Release(TypedDict):
    permit: str
    status: NotRequired[int | None]
    retry_after: NotRequired[str | None]
    failed: NotRequired[bool | None]
    bytes: NotRequired[int | None]


ReleaseOutcome: TypeAlias = Literal["released", "late", "repeated", "unknown"]


class ReleaseRequest(TypedDict):
    permits: list[Release]


class ReleaseResult(TypedDict):
    outcome: ReleaseOutcome


class Releases(TypedDict):
    results: list[ReleaseResult]


ReportBy: TypeAlias = Literal["host", "agent", "key", "day"]


class ReportRow(TypedDict):
    host: NotRequired[str]
    agent: NotRequired[str]
    key: NotRequired[str]
    day: NotRequired[str]
    permits: int
    statuses: dict[str, int]
    bytes: int
    refused: dict[str, int]


class RobotsRecord(TypedDict):
    line: int
    key: RecordKey
    value: str


class RobotsSpec(TypedDict):
    groups: NotRequired[list[GroupSpec]]
    block: NotRequired[
        list[
            Literal[
                "ai_training",
                "ai_search",
                "ai_assistant",
                "ai_other",
                "search_engine",
                "seo",
                "advertising",
                "social_preview",
                "feed_reader",
                "archiver",
                "academic",
                "monitoring",
                "scanner",
                "tool",
            ]
        ]
    ]
    usage: NotRequired[Preferences]
    sitemaps: NotRequired[list[str]]


class RobotsText(TypedDict):
    robots_txt: str


class RslLicense(TypedDict):
    url: NotRequired[str]
    source: LicenseSource


class Rule(TypedDict):
    line: int
    directive: Directive
    pattern: str
    origin: NotRequired[str]


Severity: TypeAlias = Literal["error", "warning", "info"]


class SignatureHeader(TypedDict):
    name: str
    value: str


Stance: TypeAlias = Literal["unknown", "allow", "deny"]


StatementSource: TypeAlias = Literal[
    "content_usage",
    "content_signal",
    "tdmrep",
    "content_usage_header",
    "content_signal_header",
    "tdm_header",
    "x_robots_tag",
    "robots_tag",
    "meta",
]


class TdmEntry(TypedDict):
    location: str
    reserved: NotRequired[bool]
    policy: NotRequired[str]


class Usage(TypedDict):
    train_ai: Stance
    ai_use: Stance
    search: Stance


class UsageStatement(TypedDict):
    line: int
    scheme: StatementSource
    path: NotRequired[str]
    usage: Usage


Verdict: TypeAlias = Literal["allow", "deny", "defer", "unknown"]


class Visit(TypedDict):
    url: str
    at: str
    agent: NotRequired[str | None]
    fetch_id: NotRequired[int | None]


class Waiter(TypedDict):
    agent: str
    key: NotRequired[str]
    since: Moment


class AgentChange(TypedDict):
    agent: str
    summary: str
    added: list[Rule]
    removed: list[Rule]
    delay_before_ms: NotRequired[int]
    delay_after_ms: NotRequired[int]


class AuditRequest(TypedDict):
    agent: str
    visits: list[Visit]
    fallback: NotRequired[list[str]]
    purpose: NotRequired[Literal["train_ai", "ai_use", "search"] | None]


class BulkOverrideRequest(TypedDict):
    overrides: list[OverrideRequest]


class Comparison(TypedDict):
    agents: list[AgentChange]
    reservations_changed: NotRequired[bool]
    incomplete: NotRequired[bool]


class Crawler(TypedDict):
    token: str
    operator: NotRequired[str]
    category: CrawlerCategory
    fallback: NotRequired[str]


class CrawlerList(TypedDict):
    items: list[Crawler]
    next_cursor: NotRequired[str]


class Decision(TypedDict):
    verdict: Verdict
    allowed: bool
    reason: Reason
    rule: NotRequired[Rule]
    crawl_delay_ms: NotRequired[int]
    fetch_id: NotRequired[int]
    retry_after_ms: NotRequired[int]
    paused_until: NotRequired[Moment]
    stale: NotRequired[bool]
    truncated: NotRequired[bool]
    cause: NotRequired[Cause]
    failing_since: NotRequired[Moment]
    last_failed_at: NotRequired[Moment]
    override_id: NotRequired[int]
    usage_source: NotRequired[StatementSource]
    usage_fetch_id: NotRequired[int]
    detail: NotRequired[str]
    permit: NotRequired[str]
    lease_ms: NotRequired[int]
    headers: NotRequired[list[SignatureHeader]]


class Decisions(TypedDict):
    agent: str
    results: list[Decision]


class Diff(Comparison):
    fetch_id: int
    changed: NotRequired[bool]
    previous_fetch_id: NotRequired[int]
    rules_changed: bool
    text: str


class FetchDetails(TypedDict):
    user_agent: str
    redirects: list[Redirect]
    headers: dict[str, str]
    error: NotRequired[str]
    diagnosis: NotRequired[Diagnosis]
    downloaded_at: NotRequired[Moment]
    allowed_networks: NotRequired[list[str]]


class FetchRecord(FetchDetails):
    id: int
    origin: str
    file: FileKind
    crawler: NotRequired[str]
    fetched_at: Moment
    expires_at: Moment
    outcome: Outcome
    definite: bool
    changed: NotRequired[bool]
    cause: NotRequired[Cause]
    status: NotRequired[int]
    sha256: NotRequired[str]
    truncated: bool
    address: NotRequired[str]
    duration_ms: int
    failing_since: NotRequired[Moment]
    basis_id: NotRequired[int]
    superseded: NotRequired[bool]


class Finding(TypedDict):
    line: int
    severity: Severity
    code: FindingCode
    message: str
    fix: NotRequired[str]


class Findings(TypedDict):
    findings: list[Finding]
    total: int


class IgnoredDirective(TypedDict):
    text: str
    source: StatementSource


class LastPermit(TypedDict):
    pace: str
    agent: str
    key: NotRequired[str]
    ends_at: Moment
    delay_ms: int


class OverrideRecord(TypedDict):
    id: int
    host: str
    subdomains: bool
    path: NotRequired[str]
    agent: NotRequired[str]
    purpose: NotRequired[Purpose]
    action: OverrideAction
    delay_ms: NotRequired[int]
    per_second: NotRequired[float]
    concurrency: NotRequired[int]
    note: str
    in_force: bool
    created_at: Moment
    created_by: NotRequired[str]
    expires_at: NotRequired[Moment]
    ended_at: NotRequired[Moment]
    ended_by: NotRequired[str]


class Pace(TypedDict):
    host: str
    holder: NotRequired[LastPermit]
    permits_out: int
    delay_ms: NotRequired[int]
    paused_until: NotRequired[Moment]
    pause_status: NotRequired[int]
    pause_key: NotRequired[str]
    failures: int
    waiters: list[Waiter]
    paces: list[LastPermit]


class PaceList(TypedDict):
    items: list[Pace]
    next_cursor: NotRequired[str]


class PageRestriction(TypedDict):
    directive: str
    value: NotRequired[str]
    source: StatementSource
    agent: NotRequired[str]


class PermitRecord(TypedDict):
    url: str
    agent: str
    key: NotRequired[str]
    purpose: NotRequired[Purpose]
    granted_at: Moment
    ended_at: NotRequired[Moment]
    released: bool
    status: NotRequired[int]
    failed: NotRequired[bool]
    bytes: NotRequired[int]
    fetch_id: NotRequired[int]
    override_id: NotRequired[int]
    delay_ms: int


class ReportPage(TypedDict):
    items: list[ReportRow]
    next_cursor: NotRequired[str]


class RobotsGroup(TypedDict):
    agents: list[str]
    rules: list[Rule]
    records: list[RobotsRecord]


class AuditResult(Decision):
    replaced_fetch_id: NotRequired[int]
    permitted: NotRequired[bool]
    shared_pace: NotRequired[str]
    too_soon: NotRequired[bool]
    gap_ms: NotRequired[int]


class AuditResults(TypedDict):
    agent: str
    results: list[AuditResult]


class Change(TypedDict):
    id: int
    at: Moment
    kind: ChangeKind
    origin: NotRequired[str]
    file: NotRequired[FileKind]
    crawler: NotRequired[str]
    fetch_id: NotRequired[int]
    rules_changed: NotRequired[bool]
    ended: NotRequired[bool]
    override: NotRequired[OverrideRecord]


class ChangeList(TypedDict):
    items: list[Change]
    next_cursor: str


class CheckResult(Decision):
    url: str
    agent: str


class FetchList(TypedDict):
    items: list[FetchRecord]
    next_cursor: NotRequired[str]
    pruned_before: NotRequired[Moment]


class OverrideList(TypedDict):
    items: list[OverrideRecord]
    next_cursor: NotRequired[str]


class PageDirectives(TypedDict):
    index: bool
    follow: bool
    snippet: bool
    archive: bool
    cache: bool
    translate: bool
    image_index: bool
    image_ai: bool
    index_if_embedded: NotRequired[bool]
    max_snippet: NotRequired[int]
    max_image_preview: NotRequired[ImagePreview]
    max_video_preview: NotRequired[int]
    unavailable_after: NotRequired[Moment]
    revisit_after_days: NotRequired[int]
    usage: Usage
    tdm_reservation: NotRequired[bool]
    tdm_policy: NotRequired[str]
    licenses: NotRequired[list[RslLicense]]
    restrictions: NotRequired[list[PageRestriction]]
    ignored: NotRequired[list[IgnoredDirective]]


class PageResult(PageDirectives):
    deferred: NotRequired[list[Purpose]]
    override_id: NotRequired[int]


class PermitList(TypedDict):
    items: list[PermitRecord]
    next_cursor: NotRequired[str]
    recorded_from: Moment
    key: NotRequired[str]


class RobotsFile(TypedDict):
    origin: str
    crawler: NotRequired[str]
    outcome: Outcome
    fetch_id: int
    fetched_at: Moment
    expires_at: Moment
    stale: bool
    truncated: bool
    cause: NotRequired[Cause]
    failing_since: NotRequired[Moment]
    groups: NotRequired[list[RobotsGroup]]
    sitemaps: NotRequired[list[str]]
    records: NotRequired[list[RobotsRecord]]
    usage: NotRequired[list[UsageStatement]]
    tdmrep: NotRequired[list[TdmEntry]]
