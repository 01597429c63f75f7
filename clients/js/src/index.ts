export type { Page, PermitOptions, WaitOptions } from './api.js';
export { Client, type ClientOptions } from './client.js';
export { NotPermitted, PermitEnded, RobotsdError } from './errors.js';
export type { Permit } from './lease.js';
export { isOutage } from './wire.js';
export type { components, Decision, Outage, PageHeader, PageResult, paths, Purpose, Release } from './wire.js';
