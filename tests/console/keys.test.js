import assert from "node:assert/strict";
import { control, flow, goTo, press, see, type } from "./support/flow.js";
import { SECRETS, WITH_KEYS } from "./support/service.js";

const REFUSALS = { settings: WITH_KEYS, expected: /status of 40[13]/ };

async function giveKey(page, why, secret) {
  await see(page.getByRole("dialog"), why);
  assert.equal(await page.getByRole("dialog").count(), 1);
  await page.keyboard.type(`${secret}\n`);
}

/** Gives a crawler's key in Overrides, and tries to add one. */
async function addAsCrawler(page) {
  await giveKey(page, "only to callers with a key", SECRETS.crawler);
  await see(page, "No overrides are in force.");
  await type(page, "Host", "shop.localhost");
  await type(page, "Note", "The owner asked");
  await press(page, "Add override");
}

flow(
  "a key is asked for when needed, an admin's for changes, and never enters a URL",
  async ({ page, open }) => {
    const urls = [];
    page.on("request", (request) => urls.push(request.url(), page.url()));
    await open("#/generate");
    await giveKey(page, "only to callers with a key", "wrong");
    await giveKey(page, "does not know that key", ` ${SECRETS.crawler} `);
    await see(page.getByRole("region", { name: "File" }), "User-agent");
    await page.getByRole("listitem").first().waitFor();

    await open("?reloaded#/overrides");
    await see(page, "No overrides are in force.");
    await type(page, "Host", "shop.localhost");
    await type(page, "Note", "The owner asked");
    await press(page, "Add override");
    await press(page, "Cancel");
    await see(page.getByRole("alert"), "role admin");
    await press(page, "Add override");
    await giveKey(page, "role admin", SECRETS.admin);
    await see(page.getByRole("listitem"), "by ops");

    await press(page, "Forget key");
    await see(page.getByRole("dialog"), "only to callers with a key");
    assert.doesNotMatch(urls.join(), /secret/);
  },
  REFUSALS,
);

flow(
  "a mistyped key does not replace the one that works",
  async ({ page, open }) => {
    await open("#/overrides");
    await addAsCrawler(page);
    await giveKey(page, "role admin", "mistyped");
    await see(page.getByRole("dialog"), "does not know that key");
    await press(page, "Cancel");
    await goTo(page, "Timeline");
    await see(page, "No fetches are on record");
    assert.equal(await page.getByRole("dialog").count(), 0);
  },
  REFUSALS,
);

flow(
  "leaving a view withdraws its request for a key",
  async ({ page, open, service }) => {
    await open("#/edit");
    await goTo(page, "Overrides");
    await addAsCrawler(page);
    await see(page.getByRole("dialog"), "role admin");
    await page.goBack();
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await page.goForward();
    await see(page.getByRole("alert"), "role admin");
    assert.equal(await control(page, "Note").inputValue(), "The owner asked");
    assert.deepEqual((await service.call("/v1/overrides")).items, []);
  },
  REFUSALS,
);
