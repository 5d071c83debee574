// The parts of /status that the page uses. src/admin/status/ defines them.

type Status = {
  version: string;
  pid: number;
  uptime_seconds: number;
  ready: boolean;
  draining: boolean;
  session_limit: number;
  open_sessions: number;
  clusters: Cluster[];
  reach: { cluster: string; broker: number | null; endpoint: string; reached: boolean }[] | null;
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
};

type Broker = {
  id: number;
  state: "up" | "checking" | "down" | "absent" | "barred" | "portless";
  problem: string | null;
  endpoint: string | null;
  real: string;
  dialled: string;
  traffic: Traffic;
};

type Traffic = { sessions: number; requests: number; bytes_to_broker: number; bytes_to_client: number };

type ClientAddress = {
  address: string;
  sessions: number;
  client_ids: string[];
  endpoints: (number | null)[];
  unreached: number[];
};

type Session = {
  cluster: string | null;
  client: string;
  client_id: string | null;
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

/** For each second. */
type Rate = { requests: number; toBroker: number; toClient: number };

/** What may go into an element. Strings become text; `null` and `false` are left out. */
type Content = Node | string | null | false;
type Attributes = Record<string, string | number | null>;
