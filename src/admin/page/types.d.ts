// The parts of /status that the page uses. src/admin/status/ defines them.

type Status = {
  version: string;
  pid: number;
  instance: string;
  uptime_seconds: number;
  ready: boolean;
  draining: boolean;
  session_limit: number;
  open_sessions: number;
  clusters: Cluster[];
  reach: { cluster: string; broker: number | null; endpoint: string; reached: boolean }[] | null;
  client_seen: boolean | null;
  refusals: Refusal[];
  matching_sessions: number;
  sessions: Session[];
};

type Cluster = {
  name: string;
  cluster_id: string | null;
  mode: string;
  reachable: boolean;
  blind: boolean;
  login_problem: string | null;
  discovery_age_seconds: number | null;
  endpoint: string;
  traffic: Traffic;
  seeds: { address: string; problem: string | null }[];
  brokers: Broker[];
  client_count: number;
  busiest_clients: ClientAddress[];
  open_sessions: number;
  session_limit: number | null;
  entry_count: number;
  entries: EntryTotal[];
  user_count: number;
  users: UserTotal[];
};

type Counters = { requests?: number; bytes_to_broker: number; bytes_to_client: number };
type Traffic = Counters & { sessions: number };
type UserTotal = Traffic & { user: string | null; subject: string | null };
type EntryTotal = Traffic & { name: string | null; session_limit: number | null };

type Broker = {
  id: number;
  state: "up" | "checking" | "down" | "absent" | "barred" | "portless";
  problem: string | null;
  endpoint: string | null;
  real: string;
  dialled: string;
  traffic: Traffic;
};

type ClientAddress = {
  address: string;
  sessions: number;
  client_ids: string[];
  endpoints: (number | null)[];
  unreached: number[];
};

type Client = {
  cluster: string | null;
  client: string;
  client_id: string | null;
  user: string | null;
  subject: string | null;
  entry: string | null;
};

type Refusal = Client & {
  age_seconds: number;
  first_time: string;
  count: number;
  reason: string;
  detail: string | null;
};

type Session = Client & {
  id: number;
  acts_as: string | null;
  software: string | null;
  via_bootstrap: boolean;
  broker: number | null;
  upstream_source: string | null;
  age_seconds: number;
  bytes_to_broker: number;
  bytes_to_client: number;
  requests_in_flight: number;
  oldest_request: { api: string; age_seconds: number } | null;
};

// The page's own. Times are those of `Date.now()`.

/** With `badFilter`, kafgate did not take `view`, and `status` has no sessions. */
type Answer = { status: Status; view: URLSearchParams; badFilter: string | null; at: number };
type Failure = { kind: "locked" | "refused" | "silent"; cause: string };
type Staleness = { title: string; tone: string; cause: string };
/** What the cards are drawn from. `age` is in seconds, and `null` while the data is live. */
type Scene = Answer & { rates: import("./rates.js").Rates; age: number | null };
type Problem = { tone: string; title: string; detail: string };

/** A row of a picture's endpoint column. */
type Lane = { box: Element; brokers: (number | null)[]; tone: string; rate: number };

type Sample = { at: number; rate: Rate | null };
/** For each second. */
type Rate = { requests: number; toBroker: number; toClient: number };

/** What may go into an element. Strings become text; `null` and `false` are left out. */
type Content = Node | string | null | false;
type Attributes = Record<string, string | number | null>;
