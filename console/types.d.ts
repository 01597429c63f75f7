// The parts of openapi/openapi.json that the console reads, and what the router asks of a view.

export interface View {
  /** Its name in links. */
  name: string;
  label: string;
  title: string;
  lead: string;
  content: Node[];
  /** Takes up the state in a link. It must change nothing in the service, nor make it fetch a site. */
  open(link: URLSearchParams): void;
}

export interface Page<Item> {
  items: Item[];
  next_cursor?: string;
}

export interface Decision {
  verdict: "allow" | "deny" | "defer";
  reason: string;
  rule?: { line: number; directive: "allow" | "disallow"; pattern: string };
  crawl_delay_ms?: number;
  fetch_id?: number;
  retry_after_ms?: number;
  stale?: boolean;
  truncated?: boolean;
  cause?: string;
  failing_since?: string;
  override_id?: number;
  usage_source?: string;
  detail?: string;
}

export interface FetchRecord {
  id: number;
  origin: string;
  file: "robots" | "tdmrep";
  fetched_at: string;
  expires_at: string;
  outcome: string;
  cause?: string;
  status?: number;
  sha256?: string;
  truncated: boolean;
  address?: string;
  duration_ms: number;
  failing_since?: string;
  superseded?: boolean;
  user_agent: string;
  redirects: { status: number; url: string }[];
  headers: Record<string, string>;
  error?: string;
}

export interface Diff {
  previous_fetch_id?: number;
  rules_changed: boolean;
  text: string;
  agents: { summary: string }[];
  incomplete?: boolean;
}

export interface Finding {
  line: number;
  severity: "error" | "warning" | "info";
  code: string;
  message: string;
  fix?: string;
}

export interface Crawler {
  token: string;
  operator?: string;
  category?: string;
}

export interface Override {
  id: number;
  host: string;
  subdomains: boolean;
  path?: string;
  agent?: string;
  action: "deny" | "allow" | "delay";
  delay_ms?: number;
  note: string;
  created_at: string;
  created_by?: string;
  expires_at?: string;
  ended_at?: string;
  ended_by?: string;
}
