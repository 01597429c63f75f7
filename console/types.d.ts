// The API's types under short names. `npm run types` in tests/console generates openapi.d.ts from openapi/openapi.json.

import type { components, paths } from "./openapi.js";

export type Schemas = components["schemas"];
export type AuditResult = Schemas["AuditResult"];
export type Decision = Schemas["Decision"];
export type FetchRecord = Schemas["FetchRecord"];
export type Override = Schemas["OverrideRecord"];
export type PermitRecord = Schemas["PermitRecord"];
export type ReportRow = Schemas["ReportRow"];
export type Purpose = Schemas["Purpose"];

/** Each operation by its route, such as `GET /v1/fetches/{id}`. */
type Operations = {
  [Path in keyof paths as `GET ${Path}`]: paths[Path]["get"];
} & {
  [Path in keyof paths as `POST ${Path}`]: paths[Path]["post"];
} & {
  [Path in keyof paths as `DELETE ${Path}`]: paths[Path]["delete"];
};

export type Route = { [R in keyof Operations]: Operations[R] extends undefined ? never : R }[keyof Operations];

type Json<Message> = Message extends { content: { "application/json": infer Body } } ? Body : never;
type Responses<R extends Route> = Operations[R] extends { responses: infer ByStatus } ? ByStatus : never;

export type Query<R extends Route> = Operations[R] extends { parameters: { query?: infer Q } } ? Q : never;
export type Body<R extends Route> = Operations[R] extends { requestBody: infer B } ? Json<B> : never;
export type Reply<R extends Route> = Json<Responses<R>[keyof Responses<R> & (200 | 201)]>;

export interface Page<Item> {
  items: Item[];
  next_cursor?: string;
}
