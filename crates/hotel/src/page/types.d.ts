// The shapes of the hotel API. Only the type checker reads this file.

/** A string if it is past 2^53. */
export type Id = number | string;
export type Fields = Record<string, string | number | boolean | null>;
/** Fields as the editor's boxes hold them. */
export type Texts = Record<string, string>;
export type Facet = "city" | "brand" | "starName";

export interface Found {
  id: Id;
  name: string;
  address: string;
  price: number;
  score: number;
  brand: string;
  city: string;
  starName: string | null;
  business: string | null;
  pic: string | null;
  isAD: boolean;
  location: string;
  distance?: number;
  highlight?: string;
}

export interface Results { total: number; hotels: Found[]; partial?: true }
export interface Answer<T> { body: T; etag: string; ms: number }

/** Where a write had not arrived when the API stopped waiting, and the servers to blame. */
export interface Delay { pending: ("search" | "cache")[]; unavailable: ("broker" | "redis" | "search")[] }
/** The answer to a write: the hotel, or a 202. */
export interface Written extends Partial<Delay> { id?: Id; hotels?: { id: Id }[] }

export type Action = "add" | "edit" | "remove";
/** A committed write. */
export interface Outcome extends Delay { action: Action; id: Id; name: string; ms: number }
