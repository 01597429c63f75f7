/** A crawler as a team would write it. Prints what it handled and what failed. */

import { CheerioCrawler } from '@crawlee/cheerio';
import { withRobotsd } from 'robotsd/crawlee';

const Crawler = withRobotsd(CheerioCrawler, { agent: 'ExampleBot', leaseMs: 5000 });
const outcome = { handled: [] as string[], failed: [] as string[] };

await new Crawler({
  maxRequestRetries: 0,
  async requestHandler({ request, enqueueLinks }) {
    await enqueueLinks();
    outcome.handled.push(request.url);
  },
  failedRequestHandler: ({ request }) => void outcome.failed.push(request.url),
}).run(process.argv.slice(2));

console.log(JSON.stringify(outcome));
