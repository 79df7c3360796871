// The shapes of the console's API. Only the type checker reads this file.

export interface Finding { kind: string; hop: string; problem: string; next_step: string }
export interface Second { changes: number; lag_seconds: number }
export type Flow = Record<string, Second[] | undefined>;
export interface Letter { id: number; sink: string; table: string; key: string | null; reason: string; parked_at: string }

export interface Sink {
  name: string;
  table: string;
  queue: { messages: number; consumers: number } | null;
  pass_due?: boolean;
  pass?: { rows_done: number; repaired: number; reason: string | null };
  estimated_rows?: number | null;
  fan_outs?: { changes: number; rows_done: number; tables: string[] } | null;
}

export interface Destination { hop: string; error?: string; served?: boolean; client?: string | null; lag_seconds?: number | null }

export interface Status {
  mysql: { error?: string; outbox_rows?: number; binlog?: { lag_seconds: number | null } | null };
  broker: { error?: string; blocked?: boolean } | null;
  sinks: Sink[];
  destinations: Destination[];
  canal_only: boolean;
  findings: Finding[];
}

export interface Overview { name: string; status: Status; flow: Flow; dead_letters: Letter[] }

export interface Change { version: number; op: string; written_at: string; hops: { hop: string; outcome: string; at: string }[] }

export interface Trace {
  history: { error?: string; changes?: Change[] };
  mysql: { error?: string; row?: object | null; unreadable?: string | null };
  stores: { sink: string; hidden: boolean; error?: string; version?: number; content?: object | null; name?: string | null; absent?: string | null; state?: string | null; fields?: string[] }[];
  findings: Finding[];
}
