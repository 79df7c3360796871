// The shapes of the console's API. Only the type checker reads this file.

export type Health = "fine" | "at_fault" | "unknown";
export interface Page<T> { from: number; size: number; total: number; items: T[] }
export interface Names { total: number; items: string[] }
export interface Waiting { changes: number; oldest_seconds: number | null }
export interface Rate { per_second: number; lag_seconds: number }
export interface Finding { hop: string; problem: string; next_step: string; holds_up?: Names }

export interface Condition {
  health: Health;
  doing?: string | null;
  last_error?: string | null;
  held_up_by?: string | null;
  waiting?: Waiting | null;
}

export interface Hop extends Condition { name: string; kind: "server" | "role" }
export interface Progress { work: "load" | "reindex"; step: "waiting" | "scanning" | "copying"; rows_done: number; estimated_rows: number | null }

export interface Sink extends Condition {
  branch: "sink";
  name: string;
  table: string;
  source: "table" | "view" | "shards";
  reads: Names;
  problem?: string | null;
  progress?: Progress | null;
  fan_outs?: { rows_done: number; tables: string[] } | null;
  rate?: Rate | null;
}

export interface Destination extends Condition {
  branch: "destination";
  name: string;
  problem?: string | null;
  cursor?: { served: boolean; client: string | null; lag_seconds: number | null } | null;
}

export interface Overview {
  name: string;
  health: Health;
  tables_known: boolean;
  is_traced: boolean;
  hops: Hop[];
  findings: Page<Finding>;
  branches: Page<Sink | Destination>;
  tally?: { all: number; at_fault: number; unknown: number; in_progress: number };
  waiting?: Waiting | null;
  binlog_lag_seconds?: number | null;
  published?: Rate | null;
  lags?: Record<string, (number | null)[] | undefined> | null;
}

export interface Letter { id: number; sink: string; table: string; key: string | null; reason: string; parked_at: string }
export interface Letters extends Page<Letter> { newest_id: number; sinks: { sink: string; count: number }[] }
export interface Handled { cleared: number; still_parked: number; next: number | null }

export interface Change { version: number; op: string; written_at: string; hops: { hop: string; outcome: string; at: string | null; note?: string | null }[] }
export interface Difference { field: string; expected?: unknown; held?: unknown }

export interface Copy {
  sink: string;
  hidden: boolean;
  state: string;
  why?: string | null;
  error?: string;
  fault?: string | null;
  version?: number;
  content?: object | null;
  name?: string | null;
  absent?: string | null;
  differences?: Difference[];
  notes?: string[];
}

export interface Trace {
  key: string;
  asked_for?: string | null;
  history: { error?: string; changes?: Change[] };
  mysql: { error?: string; row?: object | null; unreadable?: string | null };
  stores: Copy[];
  findings: Omit<Finding, "holds_up">[];
}
