import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import type { Decision } from 'robotsd';
import { GiveUpPolicy } from '../src/give-up.js';
import { deferral, unreachable } from './gateway.js';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const ORIGIN = 'https://example.com';
const pausedUntil = (ms: number) => ({ paused_until: new Date(ms).toISOString() });

/** The answers of a policy with the default patience to the same deferral, at each of the minutes. */
function givesUpAt(minutes: number[], answer: object, policy = new GiveUpPolicy({})): boolean[] {
  return minutes.map((minute) => policy.givesUp(ORIGIN, answer as Decision, minute * MINUTE));
}

describe('with ten minutes of patience, a client', () => {
  const givenUpAtOnce = {
    'a pause of an hour': deferral('paced', HOUR, pausedUntil(HOUR)),
    'a host that has not existed for a minute': unreachable('no_such_host', 60),
    'a robots.txt that has failed once and asks for an hour': unreachable('status', 0, HOUR),
  };
  for (const [name, answer] of Object.entries(givenUpAtOnce)) {
    it(`gives up at once on ${name}`, () => assert.deepEqual(givesUpAt([0], answer), [true]));
  }

  const givenUpInTime = {
    'a site that keeps failing': unreachable('timeout', 60, MINUTE),
    'an outage': deferral('service_unavailable', 1000),
    'a reason that it does not know': deferral('eclipse', 1000),
  };
  for (const [name, answer] of Object.entries(givenUpInTime)) {
    it(`waits ten minutes for ${name}`, () => assert.deepEqual(givesUpAt([0, 9, 10], answer), [false, false, true]));
  }

  const neverGivenUp = {
    'a long delay': deferral('paced', HOUR),
    'a closed Visit-time': deferral('outside_visit_time', HOUR),
    'one failed look-up': unreachable('no_such_host', 0, MINUTE),
    'failures that are 59 s apart': unreachable('status', 59, 10 * MINUTE),
    'failures whose times are not given': deferral('unreachable', MINUTE, { cause: 'no_such_host' }),
  };
  for (const [name, answer] of Object.entries(neverGivenUp)) {
    it(`never gives up on ${name}`, () => assert.deepEqual(givesUpAt([0, 9, 18], answer), [false, false, false]));
  }

  it('does not count a long delay as part of a short pause', () => {
    assert.deepEqual(givesUpAt([0], deferral('paced', HOUR, pausedUntil(5000))), [false]);
  });

  it('waits out any outage in a crawl', () => {
    const policy = new GiveUpPolicy({ waitsOutServiceFaults: true });
    assert.deepEqual(givesUpAt([0, 9, 18], deferral('store_unavailable', 1000), policy), [false, false, false]);
  });

  it('starts anew once the origin was well, or was not asked about for long', () => {
    const failing = unreachable('timeout', 60);
    assert.deepEqual(givesUpAt([0, 10, 30], failing), [false, true, false]);
    const policy = new GiveUpPolicy({});
    givesUpAt([0], failing, policy);
    policy.reset(ORIGIN);
    assert.deepEqual(givesUpAt([10], failing, policy), [false]);
  });
});
