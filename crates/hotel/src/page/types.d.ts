// The shapes of the hotel API. Only the type checker reads this file.

/** A string if it is past 2^53. */
export type Id = number | string;
export type Fields = Record<string, string | number | boolean | null>;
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
  isAD: boolean;
  location: string;
  distance?: number;
  highlight?: string;
}

export interface Results { total: number; hotels: Found[] }
export interface Answer<T> { status: number; body: T; etag: string; ms: number }

export type Action = "add" | "edit" | "remove";
/** A committed write. Unless it has `arrived`, the API stopped waiting for it after `ms`. */
export interface Outcome { action: Action; name: string; ms: number; arrived: boolean }
